"""Testing an inspector on good parts and defects that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from imkern.evaluation.leaks import copies_among, warn_of_copies
from imkern.evaluation.localisation import PixelCounts
from imkern.evaluation.metrics import Z, wilson_interval
from imkern.evaluation.splits import few_shots
from imkern.evaluation.survey import repeats_among
from imkern.features.fingerprints import Fingerprints, open_thumbnail
from imkern.io.pictures import name_of, read_pixels
from imkern.models import ImageInspector
from imkern.models.inspection.inspector import Inspection
from imkern.models.inspection.trained import DEFECT
from imkern.pipeline.channels import FINGERPRINTS
from imkern.pipeline.extraction import Extraction, skips
from imkern.runtime import require
from imkern.structures.channels import Channels, concatenate
from imkern.structures.labels import as_labels, number_groups

# These only choose the wording, and were set by hand.
SOLVED_AUROC, SOLVED_MISSES = 0.95, 0.1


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
    numbers = number_groups(groups, len(pictures))
    tested, protocol = np.arange(len(pictures)), "a trained inspector"
    if refit:
        members = np.flatnonzero(is_good)
        if groups is None:
            numbers[members] = members[repeats_among([pictures[i] for i in members])]
        require(len(set(numbers[members])) > 1, "it takes two different good parts: one to train on, and one to test")
        rng = np.random.default_rng(seed)
        train, test = few_shots(0 * members, numbers[members], shots or -(-len(members) // 2), rng)
        model = clone(model).fit([pictures[i] for i in members[train]], groups=numbers[members[train]])
        tested = np.union1d(members[test], np.flatnonzero(~is_good))
        protocol = f"trained on {len(train)} good pictures"
    else:
        _warn_of_good_copies(model, pictures, np.flatnonzero(is_good))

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
    figures = _figures(labels[read], is_good[read], list(said.values())) | pixels.figures()
    figures |= {"threshold": model.threshold_, "promised_false_rejects": model.false_rejects_}
    summary = figures | {"preset": model.preset_, "n_pictures": len(read), "protocol": protocol, "skipped": skipped}
    wrong = [i for i in said if is_good[i] == (said[i].label == DEFECT)]
    wrong.sort(key=lambda i: (is_good[i], -abs((said[i].score or 0) - model.threshold_)))
    cases = [Case(labels.item(i), said[i], pictures[i], model) for i in wrong]
    return summary | {"verdict": _verdict(figures)}, numbers, cases


def _warn_of_good_copies(model: ImageInspector, pictures: list[Any], good: np.ndarray) -> None:
    """Only those training pictures are known that the inspector keeps for its explanations."""
    check_is_fitted(model)
    thumbnails = (open_thumbnail(jpeg.tobytes()) for jpeg in model._trained.jpegs)
    kept = Channels({FINGERPRINTS: concatenate(Fingerprints()._describe(pixels) for pixels in thumbnails)})
    extraction = Extraction({FINGERPRINTS: Fingerprints()}, model._trained.looker.reading)
    indices, tested, _ = extraction.describe(pictures, indices=good, skip=True)
    if names := [name_of(pictures[i], i) for i in indices[copies_among(tested, kept)]]:
        warn_of_copies(names, len(pictures))


def _mask_like(heat: np.ndarray, mask: Any) -> np.ndarray:
    if mask is None:
        return np.zeros(heat.shape, bool)
    levels = np.asarray(Image.fromarray(read_pixels(mask, max(heat.shape)).max(2)).resize(heat.shape[::-1]))
    return levels > levels.max() / 2


def _figures(labels: np.ndarray, is_good: np.ndarray, said: list[Inspection]) -> dict[str, Any]:
    scores = np.array([one.score for one in said])
    is_rejected = np.array([one.label == DEFECT for one in said])

    def about(members: np.ndarray) -> dict[str, Any]:
        return auroc(scores[is_good], scores[members]) | {"missed": _share(~is_rejected[members])}

    kinds = {kind: about(labels == kind) for kind in np.unique(labels[~is_good]).tolist()}
    return about(~is_good) | {"false_rejects": _share(is_rejected[is_good]), "kinds": kinds}


def _share(hits: np.ndarray) -> dict[str, Any]:
    share = float(hits.mean())
    return {"count": int(hits.sum()), "of": len(hits), "share": share, "interval": wilson_interval(share, len(hits))}


def auroc(good: np.ndarray, defects: np.ndarray) -> dict[str, Any]:
    """With a 95% score interval on Hanley and McNeil's variance (Newcombe 2006), which doubts a perfect figure too."""
    m, n = len(good), len(defects)
    area = float((rankdata(np.append(good, defects))[m:].sum() - n * (n + 1) / 2) / (m * n))
    t = np.union1d(np.linspace(0, 1, 2001), [area])
    variances = t * (1 - t) * (1 + ((m + n) / 2 - 1) * ((1 - t) / (2 - t) + t / (1 + t))) / (m * n)
    plausible = t[(t - area) ** 2 <= Z**2 * variances]
    return {"auroc": area, "interval": (float(plausible[0]), float(plausible[-1]))}


def _verdict(figures: dict[str, Any]) -> str:
    missed, rejected, (low, _) = figures["missed"], figures["false_rejects"], figures["interval"]
    counts = (
        f"It misses {missed['count']} of {missed['of']} defects ({missed['share']:.0%}), "
        f"and rejects {rejected['count']} of {rejected['of']} good parts ({rejected['share']:.0%})."
    )
    weak = [str(kind) for kind, own in figures["kinds"].items() if own["missed"]["share"] > SOLVED_MISSES]
    promised = figures["promised_false_rejects"] or SOLVED_MISSES
    advice = "Try a larger --size, a --mask, steadier light, more good pictures, or known --defects."
    which = f" It misses too many of: {', '.join(weak)}." if weak and len(figures["kinds"]) > 1 else ""
    if low <= 0.5 and figures["auroc"] < SOLVED_AUROC:
        return f"This task is not solved: it has not been shown to beat guessing. {counts}{which} {advice}"
    if weak or figures["auroc"] < SOLVED_AUROC:
        return f"This task is not solved. {counts}{which} {advice}"
    if rejected["interval"][0] > promised:
        return f"This task is not solved at this threshold. {counts} Train on good parts that are more like these."
    return (
        f"It works on these pictures. {counts} Up to {missed['interval'][1]:.0%} of such defects may still be missed."
    )
