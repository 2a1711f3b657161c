"""The types that a file may hold, and their fields. These names are the format: they outlive any rename in the code."""

from typing import Any, NamedTuple

from imkern import features, kernels
from imkern.features.deep import DeepLevels
from imkern.features.fingerprints import Fingerprints
from imkern.features.moments import DenseMoments
from imkern.features.regions import RegionLevels
from imkern.models.training import Definiteness
from imkern.pipeline.columns import ExtraColumn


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
    "DeepLevels": _record(DeepLevels, "levels backbone revision checksum quantise follow_flags"),
    "DenseMoments": _record(DenseMoments, "size outputs"),
    "Likeness": _record(Fingerprints),
    "RegionLevels": _record(RegionLevels, "levels size"),
    "Normalized": _record(kernels.Normalized, "kernel"),
    "Scaled": _record(kernels.Scaled, "kernel factor"),
    "Sum": _record(kernels.Sum, "left right"),
    "Product": _record(kernels.Product, "left right"),
    "Linear": _record(kernels.Linear),
    "Polynomial": _record(kernels.Polynomial, "degree scale offset"),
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
    "Column": _record(ExtraColumn, "name categories mean deviation"),
    "Finding": _record(Definiteness, "min_eigenvalue negative_mass repair"),
}


class Fields(NamedTuple):
    """A record that no one class stands for. The schema builds it, and takes it apart, by hand."""

    type: str
    fields: dict[str, Any]


ASSEMBLED = ("Reader", "Machine", "Term")
