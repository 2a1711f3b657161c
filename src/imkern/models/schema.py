"""The types that a file may hold, and their fields. These names are the format: they outlive any rename in the code."""

from typing import Any, NamedTuple

from imkern import features, kernels
from imkern.features.deep import DeepLevels
from imkern.features.likeness import Likeness
from imkern.features.moments import DenseMoments
from imkern.features.regions import RegionLevels
from imkern.models.columns import Column
from imkern.models.machine import Finding, Machine
from imkern.models.reading import Reader
from imkern.models.terms import Term


class Record(NamedTuple):
    """A class whose constructor only stores its arguments, so that a file can run no code through it."""

    cls: Any
    fields: dict[str, str]  # the name in the file → the argument, which is also the attribute


def _record(cls: Any, same: str = "", **renamed: str) -> Record:
    return Record(cls, {name: name for name in same.split()} | renamed)


_WALK = "depth mu area_power balanced normalize tottering attribute vertex_kernel"
RECORDS = {
    "ColourHistograms": _record(features.ColourHistograms, "bins space size"),
    "HarrisJets": _record(features.HarrisJets, "n_points cells scale size"),
    "DeepLevels": _record(DeepLevels, "levels backbone revision"),
    "DenseMoments": _record(DenseMoments, "size"),
    "Likeness": _record(Likeness),
    "RegionLevels": _record(RegionLevels, "levels size"),
    "Normalized": _record(kernels.Normalized, "kernel"),
    "ChiSquared": _record(kernels.ChiSquared, "mu"),
    "Gaussian": _record(kernels.Gaussian, "sigma"),
    "Walk": _record(kernels.Walk, f"{_WALK} gap"),
    "TreeWalk": _record(kernels.TreeWalk, f"{_WALK} arity lam branching"),
    "Summation": _record(kernels.Summation, "sigma local"),
    "Matching": _record(kernels.Matching, "sigma local n_pairs"),
    "OptimalMatching": _record(kernels.OptimalMatching, "sigma local"),
    "BestMatches": _record(kernels.BestMatches, "sigma local"),
    "PrincipalAngles": _record(kernels.PrincipalAngles, "rank sigma"),
    "Bhattacharyya": _record(kernels.Bhattacharyya, "sigma"),
    "Column": _record(Column, "name categories mean deviation"),
    "Finding": _record(Finding, "min_eigenvalue negative_mass repair"),
    "Machine": _record(Machine, "terms reference coefficients intercept sharpness strange_below findings"),
    "Reader": _record(Reader, "extractors white columns"),
    "Term": _record(Term, "name channel kernel weight attributes scaling sharpness mean deviation variance"),
}

_MODEL = {"preset": "preset_", "reader": "_reader", "machine": "_machine", "names": "_names"}
_INDEX_PARTS = ("digests", "reader", "terms", "sample", "centre", "pictures", "means")
STATES = {
    "ImageClassifier": _MODEL | {"classes": "classes_"},
    "ImageRegressor": _MODEL,
    "ImageIndex": {"preset": "preset_", "paths": "paths_"} | {name: f"_{name}" for name in _INDEX_PARTS},
}
