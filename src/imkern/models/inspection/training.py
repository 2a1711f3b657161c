"""Fitting an inspector. Its weights, scales and threshold come from good pictures that were left out."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from imkern.collection.related import find_related
from imkern.features.fingerprints import digests_of
from imkern.io.pictures import name_of
from imkern.learn.one_class import Usual
from imkern.learn.thresholds import items_needed, threshold_for
from imkern.models.inspection.arrangement import Arrangement, pooled, regions_shape
from imkern.models.inspection.looks import Look, Looker
from imkern.models.inspection.outliers import find_outliers, most_outliers
from imkern.models.inspection.surface import ENOUGH_PICTURES, Blend, Surface, worst
from imkern.models.inspection.trained import Measures, Oddness, TrainedInspector
from imkern.pipeline.channels import TOKENS
from imkern.pipeline.extraction import Errors, raise_first
from imkern.runtime import warn
from imkern.runtime.progress import track
from imkern.structures.channels import Channels, concatenate

# These bound the work and the model's size, whatever the number of pictures.
MOST_PATCHES, MOST_FOLDS, MOST_ARRANGEMENTS, MOST_DEFECTS, KEPT_BYTES = 48_000, 8, 16, 50, 1e9
# All of these were set by hand, on the development halves.
N_TURN_TRIALS, FREE_TURN = 4, 1.05  # turning is free if it raises the score by less than this factor
ARRANGEMENT_MARGIN = 3  # deviations: where good parts lie anyhow, their arrangement then never decides
SHIFT, SHIFT_MARGIN = 0.03, 1.25  # a part that is shifted by this share of the picture is still in place
N_NUDGES = 4
SHOT_MARGIN, NUDGE_MARGIN = 1.25, 2.0  # how much odder another part is than a second shot, and than a nudged copy
MOST_SHOTS = 8  # of one part. More pictures that all align are a variant of the part, in a fixture


class GoodPictures:
    """A sample of each one's patches, and whole looks as far as they fit in memory."""

    def __init__(self, looker: Looker, pictures: Sequence[Any], skip: bool) -> None:
        self.looker = looker
        self.pictures: list[Any] = []
        self.names: list[str] = []
        self.errors: Errors = {}
        self.samples: list[np.ndarray] = []
        self.fingerprints: list[Channels] = []
        self.brightnesses: list[float] = []
        self.digests: list[int] = []
        self._kept: list[Look] = []
        self._quota = max(1, MOST_PATCHES // len(pictures))
        for index, look in enumerate(looker.look_at(pictures)):
            if isinstance(look, str):
                self.errors[index] = look
                if not skip:
                    raise_first(pictures, self.errors)
                continue
            if len(self._kept) == len(self.pictures) and len(self._kept) * look.grids.nbytes < KEPT_BYTES:
                self._kept.append(look)
            self.pictures.append(pictures[index])
            self.names.append(name_of(pictures[index], index))
            self.samples.append(self._sample(look, self._quota))
            self.fingerprints.append(look.fingerprints)
            self.brightnesses.append(look.brightness)
            self.digests += digests_of([look.jpeg]).tolist()
        if not self.pictures:
            raise_first(pictures, self.errors)

    def without(self, indices: Sequence[int]) -> Self:
        def others(items: list[Any]) -> list[Any]:
            return [item for i, item in enumerate(items) if i not in indices]

        rest = copy.copy(self)
        for name in ("pictures", "names", "samples", "fingerprints", "brightnesses", "digests", "_kept"):
            setattr(rest, name, others(getattr(self, name)))
        return rest

    def looks(self, indices: Sequence[int], change: str = "", number: int = 0) -> Iterator[Look]:
        """``indices`` are sorted."""
        kept = [] if change else [self._kept[i] for i in indices if i < len(self._kept)]
        yield from kept
        yield from self.looker.changed(change, number).look_at_readable(
            [self.pictures[i] for i in indices[len(kept) :]]
        )

    def patches(self, indices: Sequence[int]) -> np.ndarray:
        return np.hstack([self.samples[i] for i in indices], dtype=np.float32)

    def add_turned_copies(self, indices: Sequence[int]) -> None:
        for quarters in (1, 2, 3):
            for i, look in zip(indices, self.looks(indices, "turn", quarters)):
                self.samples[i] = np.hstack([self.samples[i], self._sample(look, self._quota // 3)])

    def _sample(self, look: Look, size: int) -> np.ndarray:
        patches = look.grids[:, look.allowed]
        return patches[:, np.random.default_rng(len(self.samples)).permutation(patches.shape[1])[:size]]


def train(
    good: GoodPictures, groups: np.ndarray | None, defects: Sequence[Look], rate: float, *, drop_outliers: bool
) -> tuple[TrainedInspector, list[str]]:
    """Also names the good pictures that were dropped as outliers. ``groups`` number the readable good pictures."""
    if groups is None:
        groups = find_related(concatenate(good.fingerprints), most_shots=MOST_SHOTS).groups
    outliers: list[int] = []
    room = most_outliers(len(groups)) if drop_outliers else 0
    # Two defects of one kind vouch for each other, so the search goes on once the worse one is out.
    while True:
        kept = np.setdiff1d(range(len(groups)), outliers)
        inspector, left_out = _fit(good.without(outliers), groups[kept], defects, rate)
        if not (found := _outliers(inspector, left_out)[: room - len(outliers)]):
            break
        outliers += kept[found].tolist()
    for i in outliers:
        warn(
            f"{good.names[i]} looks defective, so it is left out. If it is good, parts like it will be rejected: add "
            "more pictures of such parts"
        )
    _warn_of_too_few(rate, len(set(groups[kept])), len(kept))
    return inspector, [good.names[i] for i in outliers]


def _outliers(inspector: TrainedInspector, left_out: Sequence[Measures]) -> list[int]:
    patch_scores = np.array([worst(inspector.blend(one.surface)) for one in left_out])
    misfits = np.array([one.arrangement_scores() for one in left_out])
    return find_outliers(patch_scores, misfits, deep=TOKENS in inspector.looker.extractors)


def _fit(
    good: GoodPictures, groups: np.ndarray, defects: Sequence[Look], rate: float
) -> tuple[TrainedInspector, list[Measures]]:
    """Also gives each picture's measures from a fit without its part, if there are two different pictures.

    ``good`` may get turned patches.
    """
    n_parts = len(set(groups))
    if n_parts == 1:  # its shots are all that there is to leave out
        groups = digests_of(one.at("thumbnail")[0] for one in good.fingerprints)
    distinct = np.sort(np.unique(groups, return_index=True)[1]).tolist()  # one shot of each part
    spread = [distinct[k] for k in np.unique(np.linspace(0, len(distinct) - 1, MOST_ARRANGEMENTS).astype(int))]
    if good.looker.extractor.mask is None and _turning_is_free(good, spread):
        good.add_turned_copies(spread)
    shown = dict(zip(spread, good.looks(spread)))
    shape = regions_shape(shown[spread[0]])
    regions = {i: pooled(look, shape) for i, look in shown.items()}
    defect_patches = [look.patches() for look in defects]

    def fitted(indices: np.ndarray) -> tuple[Surface, Arrangement]:
        patches = good.patches(indices.tolist())
        surface = Surface.of(patches).knowing(patches, defect_patches)
        return surface, Arrangement.of([regions[i] for i in spread if i in indices], surface.layers)

    surface, arrangement = fitted(np.arange(len(groups)))
    if len(distinct) > 1:
        of_all_shots, spoiled = _leave_out(good, groups, distinct, spread, fitted)
        left_out = {i: of_all_shots[i] for i in distinct}
    else:
        of_all_shots = {}
        nudged = (look for number in range(N_NUDGES) for look in good.looks(distinct, "nudge", number))
        left_out = {number: Measures.of(look, surface, arrangement) for number, look in enumerate(nudged)}
        (faulty,) = good.looks(distinct, "fault")
        spoiled = {0: surface.measure(faulty.patches())}

    paired_first = [left_out[i].surface for i in sorted(left_out, key=lambda i: (i not in spoiled, i))]
    known = [surface.measure(patches) for patches in defect_patches]
    blend = Blend.of(paired_first, [spoiled[i] for i in sorted(spoiled)], known)
    scales = _arrangement_scales(np.array([one.arrangement_scores() for one in left_out.values()]), len(distinct))
    when_shifted = SHIFT_MARGIN * _misfit_when_shifted(shown.values(), surface, arrangement)
    scales = np.array([scales, np.maximum(scales, when_shifted)])
    judged = [Oddness.of(one, blend, scales) for one in left_out.values()]
    scores = np.array([one.score for one in judged])
    inspector = TrainedInspector(
        looker=good.looker,
        surface=surface,
        arrangement=arrangement,
        blend=blend,
        arrangement_scales=scales,
        threshold=max(threshold_for(scores, rate), 1e-3)
        * (1 if n_parts > 1 else SHOT_MARGIN if len(distinct) > 1 else NUDGE_MARGIN),
        promised_rate=max(rate, 1 / (n_parts + 1)) if n_parts > 1 else None,
        highest_level=max(one.level for one in judged),
        brightness_range=[min(good.brightnesses), max(good.brightnesses)],
        names=[good.names[i] for i in spread],
        jpegs=[np.frombuffer(look.jpeg, np.uint8) for look in shown.values()],
        good_digests=np.array(good.digests, np.uint64),
    )
    return inspector, [of_all_shots[i] for i in sorted(of_all_shots)]


def _turning_is_free(good: GoodPictures, indices: list[int]) -> bool:
    """Whether a good part that is turned by a quarter looks no odder than it does unturned."""
    tried, others = indices[::2][:N_TURN_TRIALS], indices[1::2]
    if not others:
        return False
    usual = Usual.of(good.patches(others)[-1])

    def score(looks: Iterator[Look]) -> float:
        return float(np.mean([worst(usual.nearest(usual.coordinates(look.patches()[-1]))) for look in looks]))

    return score(good.looks(tried, "turn", 1)) < FREE_TURN * score(good.looks(tried))


class _LeftOut(NamedTuple):
    good: dict[int, Measures]
    spoiled: dict[int, np.ndarray]  # the surface measures of some of them with a made-up fault


def _leave_out(good: GoodPictures, groups: np.ndarray, distinct: list[int], spread: list[int], fitted: Any) -> _LeftOut:
    # Those of the arrangement go first, so that each fold leaves out as few of them.
    dealt = sorted(distinct, key=lambda i: i not in spread)
    folds = [sorted(dealt[start::MOST_FOLDS]) for start in range(min(MOST_FOLDS, len(dealt)))]
    to_spoil = spread[:ENOUGH_PICTURES]
    faulty = dict(zip(to_spoil, good.looks(to_spoil, "fault")))
    found = _LeftOut({}, {})
    for fold in track(folds, len(folds), "Leaving out"):
        is_left_out = np.isin(groups, groups[fold])
        surface, arrangement = fitted(np.flatnonzero(~is_left_out))
        shots = np.flatnonzero(is_left_out).tolist()
        found.good.update((i, Measures.of(look, surface, arrangement)) for i, look in zip(shots, good.looks(shots)))
        found.spoiled.update((i, surface.measure(faulty[i].patches())) for i in fold if i in faulty)
    return found


def _arrangement_scales(scores: np.ndarray, n_distinct: int) -> np.ndarray:
    """With few parts the deviation is a guess, so it is raised by a share of the mean."""
    mean = scores.mean(0)
    return mean + ARRANGEMENT_MARGIN * (scores.std(0) + mean / n_distinct) + 1e-3


def _misfit_when_shifted(looks: Iterable[Look], surface: Surface, arrangement: Arrangement) -> np.ndarray:
    """Good parts from a tight fixture show no shift, which must not make the least one a fault."""
    scores = []
    for look, direction in zip(looks, [(1, 1), (-1, -1), (1, -1), (-1, 1)]):
        grids = look.grids.astype(np.float32)
        for axis, sign in enumerate(direction, start=1):
            side = grids.shape[axis]
            places = np.clip(np.arange(side) + sign * SHIFT * side, 0, side - 1)
            weights = np.maximum(1 - np.abs(places[:, None] - np.arange(side)), 0).astype(np.float32)  # to interpolate
            grids = np.moveaxis(np.tensordot(weights, grids, (1, axis)), 0, axis)
        shifted = look._replace(grids=grids)
        scores.append(Measures.of(shifted, surface, arrangement).arrangement_scores())
    return np.mean(scores, axis=0)


def _warn_of_too_few(rate: float, n_parts: int, n_pictures: int) -> None:
    needed = max(items_needed(rate), 2)
    way_out = f"{100 * rate:g}% would take {needed} different good parts"
    if n_parts == 1:
        warn(f"from one good part the threshold is a guess, and no rate of false rejects can be promised; {way_out}")
    elif n_parts < needed:
        shots = f"{n_pictures} pictures show only " if n_parts < n_pictures else "there are only "
        warn(f"{shots}{n_parts} good parts, which can promise {1 / (n_parts + 1):.1%} false rejects; {way_out}")
