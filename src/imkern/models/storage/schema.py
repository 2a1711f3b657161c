"""What a file of each kind holds. Every key in quotes here is part of the format."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from imkern.features.fingerprints import digests_of
from imkern.io.index_file import File
from imkern.io.pictures import Reading
from imkern.learn.combination import DecisionFunction
from imkern.models.search.contents import Contents, Fitted
from imkern.models.search.indexing import from_format_1
from imkern.models.storage.checks import check_index, check_index_of_format_1, check_inspector, check_model
from imkern.models.storage.records import Fields
from imkern.models.training import SURE_ENOUGH, TrainedModel
from imkern.pipeline.channels import FINGERPRINTS, THUMBNAILS, Channel
from imkern.pipeline.extraction import Extraction
from imkern.pipeline.kernel import PictureKernel
from imkern.pipeline.terms import Scaling, Term
from imkern.runtime import require
from imkern.structures.channels import Channels

State = dict[str, Any]


class Kind(NamedTuple):
    class_name: str  # in imkern.models
    settings: tuple[str, ...]
    write: Callable[[Any], State]  # from the estimator
    read: Callable[[State], dict[str, Any]]  # to its fitted attributes


# The extractors whose name in a file is not that in the code.
_SOURCE_TO_FILE = {FINGERPRINTS: "likeness"}
_SOURCE_FROM_FILE = {stored: source for source, stored in _SOURCE_TO_FILE.items()}


def _renamed(by_source: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(source, source): value for source, value in by_source.items()}


def _write_channels(channels: Channels) -> Channels:
    return Channels(_renamed(channels.named, _SOURCE_TO_FILE))


def _read_channels(stored: Channels) -> Channels:
    return Channels(_renamed(stored.named, _SOURCE_FROM_FILE))


def _write_term(term: Term) -> Fields:
    fields = {
        "name": term.name,
        "channel": term.channel.path,
        "kernel": term.kernel,
        "weight": term.weight,
        "attributes": term.attributes,
        "scaling": term.scaling.value,
        "sharpness": term.bandwidth_factor,
        "mean": term.mean,
        "deviation": term.deviation,
        "variance": term.variance,
    }
    return Fields("Term", fields)


def _read_term(fields: State) -> Term:
    return Term(
        name=fields["name"],
        channel=Channel.at(fields["channel"]),
        kernel=fields["kernel"],
        weight=fields["weight"],
        attributes=fields["attributes"],
        scaling=Scaling(fields["scaling"]),
        bandwidth_factor=fields["sharpness"],
        mean=fields["mean"],
        deviation=fields["deviation"],
        variance=fields["variance"],
    )


def _write_extraction(extraction: Extraction) -> Fields:
    extractors = _renamed(extraction.extractors, _SOURCE_TO_FILE)
    fields = {"reading": extraction.reading, "columns": extraction.columns, "projections": extraction.projections}
    return Fields("Reader", {"extractors": extractors, "rounding": extraction.rounding} | fields)


def _read_kernel(state: State, terms: list[State]) -> PictureKernel:
    fields = state["reader"]
    extractors = _renamed(fields["extractors"], _SOURCE_FROM_FILE)
    # A file without a reading has only the values of white.
    reading = fields.get("reading") or Reading({key: (0, white) for key, white in fields["white"].items()})
    extraction = Extraction(
        extractors, reading, fields["columns"], fields.get("projections", []), fields.get("rounding", {})
    )
    return PictureKernel(state["preset"], extraction, [_read_term(term) for term in terms])


def _write_model(estimator: Any) -> State:
    model: TrainedModel = estimator._trained
    fields = {
        "terms": [_write_term(term) for term in model.kernel.terms],
        "reference": _write_channels(model.reference),
        "coefficients": model.decision.coefficients,
        "intercept": model.decision.intercept,
        "sharpness": model.decision.inverse_temperature,
        "strange_below": model.novelty_threshold,
        "findings": model.definiteness,
    }
    return {
        "preset": model.kernel.name,
        "reader": _write_extraction(model.kernel.extraction),
        "machine": Fields("Machine", fields),
        "names": model.names,
        "labelled": model.labelled,
        "labelled_digests": model.labelled_digests,
        "review_below": model.review_below,
    }


def _read_model(state: State, n_outputs: int = 1) -> dict[str, Any]:
    fields = state["machine"]
    reference = _read_channels(fields["reference"])
    model = TrainedModel(
        kernel=_read_kernel(state, fields["terms"]),
        reference=reference,
        names=state["names"],
        # Without these two keys, the reference pictures are the labelled ones.
        labelled=state.get("labelled", np.arange(len(reference))),
        labelled_digests=state["labelled_digests"]
        if "labelled_digests" in state
        else digests_of(THUMBNAILS.of(reference)),
        decision=DecisionFunction(fields["coefficients"], fields["intercept"], fields["sharpness"]),
        novelty_threshold=fields["strange_below"],
        definiteness=fields["findings"],
        review_below=state.get("review_below", SURE_ENOUGH),
    )
    check_model(model, n_outputs)
    return {"_trained": model, "preset_": state["preset"]}


def _write_classifier(estimator: Any) -> State:
    return _write_model(estimator) | {"classes": estimator.classes_}


def _read_classifier(state: State) -> dict[str, Any]:
    classes = state["classes"]
    require(classes.ndim == 1 and len(classes) > 1, "its classes are not a list of two or more")
    return _read_model(state, len(classes)) | {"classes_": classes}


def _write_index(estimator: Any) -> State:
    """The header of its file."""
    fitted: Fitted = estimator._contents.fitted
    return {
        "preset": fitted.kernel.name,
        "reader": _write_extraction(fitted.kernel.extraction),
        "terms": [_write_term(term) for term in fitted.kernel.terms],
        "sketcher": fitted.sketcher,
        "example": fitted.sample[:1],
        "sample": fitted.sample_items,
        "centre": fitted.centre,
    }


def _read_index(state: State) -> dict[str, Any]:
    kernel = _read_kernel(state, state["terms"])
    contents = _read_index_header(state, kernel) if state["file"] else _read_index_of_format_1(state, kernel)
    return {"_contents": contents, "preset_": state["preset"]}


def _read_index_header(state: State, kernel: PictureKernel) -> Contents:
    # The example gives the layout of the records, from which the sample itself is then read.
    fitted = Fitted(kernel, state["sketcher"], state["example"], state["sample"], state["centre"])
    found, sample = Contents(fitted, state["file"], None).channels(fitted.sample_items)
    require(found and found == fitted.sample_items, "its sample is missing")
    fitted = replace(fitted, sample=sample)
    check_index(fitted)
    return Contents(fitted, state["file"], None)


def _read_index_of_format_1(state: State, kernel: PictureKernel) -> Contents:
    channels, sample = _read_channels(state["pictures"]), _read_channels(state["sample"])
    check_index_of_format_1(kernel, channels, sample, state)
    files = [File(path, "", digest, 1 + i) for i, (path, digest) in enumerate(zip(state["paths"], state["digests"]))]
    return from_format_1(kernel, channels, sample, files, state["centre"], state["means"])


def _write_inspector(estimator: Any) -> State:
    return {"preset": estimator.preset_, "inspector": estimator._trained}


def _read_inspector(state: State) -> dict[str, Any]:
    check_inspector(state["inspector"])
    return {
        "_trained": state["inspector"],
        "preset_": state["preset"],
        "mask": state["inspector"].looker.extractor.mask,
    }


_INSPECTOR_SETTINGS = ("preset", "false_rejects", "size", "drop_outliers", "backbone", "unreadable")
_MODEL_SETTINGS = ("preset", "kernels", "backbone", "find_groups", "n_landmarks", "unreadable")
_CLASSIFIER_SETTINGS = (*_MODEL_SETTINGS, "class_weight", "catch", "max_error")
KINDS = {
    "ImageClassifier": Kind("ImageClassifier", _CLASSIFIER_SETTINGS, _write_classifier, _read_classifier),
    "ImageRegressor": Kind("ImageRegressor", _MODEL_SETTINGS, _write_model, _read_model),
    "ImageIndex": Kind("ImageIndex", ("preset", "backbone", "unreadable"), _write_index, _read_index),
    "ImageInspector": Kind("ImageInspector", _INSPECTOR_SETTINGS, _write_inspector, _read_inspector),
}
