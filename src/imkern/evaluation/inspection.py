"""Testing an inspector on good parts and defects that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from imkern.collection.related import find_related
from imkern.evaluation.intervals import auroc, mean_interval
from imkern.evaluation.leaks import copies_among, warn_of_copies, warn_of_missing_pictures
from imkern.evaluation.localisation import PixelCounts
from imkern.evaluation.splits import few_shots
from imkern.evaluation.verdict import inspection_verdict
from imkern.features.fingerprints import Fingerprints, digests_of
from imkern.io.pictures import name_of, read_pixels
from imkern.io.thumbnails import open_thumbnail
from imkern.models import ImageInspector
from imkern.models.inspection.inspector import Inspection
from imkern.models.inspection.trained import DEFECT
from imkern.models.inspection.training import MOST_SHOTS
from imkern.pipeline.channels import fingerprints_of
from imkern.pipeline.extraction import Extraction, skips
from imkern.pipeline.presets import extractors_for
from imkern.runtime import require
from imkern.structures.channels import Channels, concatenate
from imkern.structures.labels import as_labels, number_groups


@dataclass(frozen=True)
class Case:
    """A picture on which the inspector was wrong."""

    kind: Any
    said: Inspection
    picture: Any = field(repr=False)
    model: ImageInspector = field(repr=False)


def evaluate_inspector(
    model: ImageInspector,
    pictures: list[Any],
    y: Any,
    groups: Any,
    *,
    good: Any,
    masks: Sequence[Any] | None,
    refit: bool,
    shots: int | None,
    seed: int,
) -> tuple[dict[str, Any], np.ndarray, list[Case]]:
    """The summary, each picture's group, and the missed defects and then the false rejects, the worst first."""
    labels = as_labels(y, len(pictures))
    is_good = labels == good
    require(is_good.any(), f"no picture is labelled {good!r}; name the good label")
    require(not is_good.all(), "there are no defects to test on")
    require(masks is None or len(masks) == len(pictures), "give one mask, or None, per picture")
    readable, channels, _ = Extraction(extractors_for([])).fitted(pictures).describe(pictures, skip=True)
    fingerprints, numbers = fingerprints_of(channels), number_groups(groups, len(pictures))
    if groups is None:
        codes = np.unique(labels[readable], return_inverse=True)[1]
        numbers[readable] = readable[find_related(fingerprints, codes, most_shots=MOST_SHOTS).groups]
    tested, protocol = np.arange(len(pictures)), "a trained inspector"
    if refit:
        members = np.flatnonzero(is_good)
        require(len(set(numbers[members])) > 1, "it takes two different good parts: one to train on, and one to test")
        rng = np.random.default_rng(seed)
        train, test = few_shots(0 * members, numbers[members], shots or -(-len(members) // 2), rng)
        model = clone(model).fit([pictures[i] for i in members[train]], groups=numbers[members[train]])
        tested = np.union1d(members[test], np.flatnonzero(~is_good))
        protocol = f"trained on {len(train)} good pictures"
    else:
        seen = _seen_in_training(model, pictures, readable[is_good[readable]], fingerprints[is_good[readable]])
        if len(seen):
            warn_of_copies([name_of(pictures[i], i) for i in seen], len(pictures))
        tested = np.setdiff1d(tested, seen)
        require(is_good[tested].any(), "all good pictures are copies of the inspector's own; test it on other parts")

    pixels, maps = PixelCounts(), []
    has_masks = masks is not None and any(mask is not None for mask in masks)
    said: dict[int, Inspection] = {}
    skipped = dict(model.skipped_) if refit else {}
    reviewed = model.review(
        [pictures[i] for i in tested], on_map=(lambda _, heat: maps.append(heat)) if has_masks else None
    )
    for i, one in zip(tested.tolist(), reviewed, strict=True):
        if one.error:
            require(skips(model.unreadable), f"{name_of(pictures[i], i)}: {one.error}")
            skipped[name_of(pictures[i], i)] = one.error
            continue
        said[i] = one
        if masks is not None and maps:
            heat = maps.pop()
            if is_good[i] or masks[i] is not None:
                pixels.add(heat, _mask_like(heat, masks[i]))

    read = np.array(list(said), int)
    require(len(set(is_good[read])) == 2, "no good picture, or no defect, could be read")
    figures = _figures(labels[read], is_good[read], numbers[read], list(said.values())) | pixels.figures()
    figures |= {"threshold": model.threshold_, "promised_false_rejects": model.false_rejects_}
    summary = figures | {"preset": model.preset_, "n_pictures": len(read), "protocol": protocol, "skipped": skipped}
    wrong = [i for i in said if is_good[i] == (said[i].label == DEFECT)]
    wrong.sort(key=lambda i: (is_good[i], -abs((said[i].score or 0) - model.threshold_)))
    cases = [Case(labels.item(i), said[i], pictures[i], model) for i in wrong]
    return summary | {"verdict": inspection_verdict(figures, model.false_rejects)}, numbers, cases


def _seen_in_training(
    model: ImageInspector, pictures: list[Any], good: np.ndarray, fingerprints: Channels
) -> np.ndarray:
    """Those of the ``good`` pictures that are exact copies of training pictures, or related to one that it keeps."""
    check_is_fitted(model)
    trained = model._trained
    if not len(good):
        return good
    warn_of_missing_pictures(trained)
    kept = (open_thumbnail(jpeg) for jpeg in trained.with_pictures().held_thumbnails())
    is_seen = copies_among(fingerprints, concatenate(map(Fingerprints()._describe, kept)), most_shots=MOST_SHOTS)
    if trained.good_digests is not None:
        is_seen |= np.isin(digests_of(trained.looker.jpeg_of(pictures[i]) for i in good), trained.good_digests)
    return good[is_seen]


def _mask_like(heat: np.ndarray, mask: Any) -> np.ndarray:
    if mask is None:
        return np.zeros(heat.shape, bool)
    levels = np.asarray(Image.fromarray(read_pixels(mask, max(heat.shape)).max(2)).resize(heat.shape[::-1]))
    return levels > levels.max() / 2


def _figures(labels: np.ndarray, is_good: np.ndarray, groups: np.ndarray, said: list[Inspection]) -> dict[str, Any]:
    scores = np.array([one.score for one in said])
    is_rejected = np.array([one.label == DEFECT for one in said])

    def share(hits: np.ndarray, members: np.ndarray) -> dict[str, Any]:
        own = hits[members]
        interval = mean_interval(own, groups[members])
        return {"count": int(own.sum()), "of": len(own), "share": float(own.mean()), "interval": interval}

    def about(members: np.ndarray) -> dict[str, Any]:
        area = auroc(scores[is_good], scores[members], groups[is_good], groups[members])
        return area | {"missed": share(~is_rejected, members)}

    kinds = {kind: about(labels == kind) for kind in np.unique(labels[~is_good]).tolist()}
    return about(~is_good) | {
        "false_rejects": share(is_rejected, is_good),
        "kinds": kinds,
        "n_groups": len(set(groups)),
    }
