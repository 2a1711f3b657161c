"""Whether what came from a file fits together. Compiled code trusts what passes here."""

from typing import Any

import numpy as np

from imkern.io.pictures import Reading
from imkern.models.inspection.looks import Look
from imkern.models.inspection.trained import TrainedInspector
from imkern.models.search.contents import Fitted
from imkern.models.training import TrainedModel
from imkern.pipeline.channels import THUMBNAILS, extra_column
from imkern.pipeline.compaction import apply_rounding
from imkern.pipeline.kernel import PictureKernel
from imkern.runtime import require
from imkern.runtime.settings import overriding
from imkern.structures.channels import Channels

_MISFIT = "its arrays do not fit together"
_OUT_OF_RANGE = "a number is out of range"


def check_model(model: TrainedModel, n_outputs: int) -> None:
    _check_kernel(model.kernel, model.reference)
    THUMBNAILS.of(model.reference)
    decision = model.decision
    n_terms, n_reference = len(model.kernel.terms), len(model.reference)
    require(decision.coefficients.shape == (n_terms, n_reference, n_outputs), _MISFIT)
    require(decision.intercept.shape == (n_outputs,), _MISFIT)
    require(len(model.definiteness) == n_terms and len(model.names) == n_reference, _MISFIT)
    require(model.labelled.ndim == 1 and model.labelled.dtype.kind == "i", _MISFIT)
    require(len(model.labelled) and np.isin(model.labelled, range(n_reference)).all(), _MISFIT)
    require(model.labelled_digests.dtype == np.uint64, _MISFIT)
    require(decision.coefficients.dtype.kind == decision.intercept.dtype.kind == "f", _OUT_OF_RANGE)
    require(
        decision.inverse_temperature > 0 and np.isfinite([model.novelty_threshold, model.review_below]).all(),
        _OUT_OF_RANGE,
    )


def check_index(fitted: Fitted) -> None:
    _check_kernel(fitted.kernel, fitted.sample)
    require(abs(fitted.centre) <= 2, _OUT_OF_RANGE)
    fitted.sketcher.check(fitted.kernel, fitted.sample[:1])


def check_index_of_format_1(kernel: PictureKernel, channels: Channels, sample: Channels, state: dict[str, Any]) -> None:
    _check_kernel(kernel, sample)
    _check_kernel(kernel, channels)
    n = len(channels)
    require(state["means"].shape == (n,) and len(state["paths"]) == len(state["digests"]) == n, _MISFIT)
    require(
        state["means"].dtype.kind == "f" and max(abs(state["centre"]), np.abs(state["means"]).max()) <= 2, _OUT_OF_RANGE
    )


def check_inspector(model: TrainedInspector) -> None:
    """By judging a blank picture, which uses every array."""
    model.looker.extractor._check_settings()
    _check_reading(model.looker.reading)
    mask = model.looker.extractor.mask
    require(mask is None or (mask.ndim == 2 and mask.dtype == bool and mask.any()), "its mask is none")
    require(len(model.names) == len(model.jpegs) == len(model.arrangement.good), _MISFIT)
    require(model.threshold > 0 and len(model.brightness_range) == 2, _OUT_OF_RANGE)
    grids = np.zeros((len(model.surface.layers), 2, 2, len(model.arrangement.axes)), np.float16)
    blank = Look(grids, np.ones((2, 2), bool), (1, 1), 1.0, None, b"")
    require(np.isfinite(model.judge(blank).score), _OUT_OF_RANGE)


def _check_reading(reading: Reading) -> None:
    for window in (*reading.windows.values(), None):
        with overriding(window=window, bands=reading.bands, page=reading.page):  # which checks them
            pass


def _check_kernel(kernel: PictureKernel, reference: Channels) -> None:
    """Check all that stands between a new picture and its kernel values against ``reference``."""
    extraction = kernel.extraction
    require(kernel.terms and len(reference), "it has no kernels or no pictures")
    _check_reading(extraction.reading)
    for extractor in extraction.extractors.values():
        extractor._check_settings()
    for column in extraction.columns:
        column.encode(np.zeros(1))
    for projection in extraction.projections:
        width, n_axes = projection.axes.shape
        require(projection.mean.shape == projection.deviation.shape == (width,), _MISFIT)
        require(reference.at(projection.path)._attribute_values(None).shape[1] == n_axes, _MISFIT)
        require(projection.deviation.min() > 0 and np.isfinite(projection.axes).all(), _OUT_OF_RANGE)
    apply_rounding(reference[:1], extraction.rounding)
    require(all(0 < precision < 1 for precision in extraction.rounding.values()), _OUT_OF_RANGE)
    sources = {*extraction.extractors, *(extra_column(k).source for k in range(len(extraction.columns)))}
    for term in kernel.terms:
        require(term.channel.source in sources, f"nothing yields the channel {term.channel.path}")
        require(0 < term.weight < np.inf and 0 < term.variance < np.inf, f"the weight of {term.name} is out of range")
    with np.errstate(all="raise", under="ignore"):
        kernel.stack(reference[:1])  # each kernel checks its own settings and input
