"""The types that a file may hold, and their fields. These names are the format: they outlive any rename in the code."""

from typing import Any, NamedTuple

from imkern import features, kernels
from imkern.features.colour_regions import ColourRegions
from imkern.features.deep import DeepLevels
from imkern.features.fingerprints import Fingerprints
from imkern.features.inspection import DeepPatchGrids, PatchGrids
from imkern.features.moments import DenseMoments
from imkern.features.regions import RegionLevels
from imkern.features.spread_points import SpreadJets
from imkern.io.pictures import Reading
from imkern.learn.one_class import Usual
from imkern.models.inspection.arrangement import Arrangement
from imkern.models.inspection.looks import Looker
from imkern.models.inspection.surface import Blend, Surface
from imkern.models.inspection.trained import TrainedInspector
from imkern.models.search.sketches import Sketcher
from imkern.models.training import Definiteness
from imkern.pipeline.columns import ExtraColumn
from imkern.pipeline.projections import Projection


class Record(NamedTuple):
    """A class whose constructor only stores its arguments, so that a file can run no code through it."""

    cls: Any
    fields: dict[str, str]  # the name in the file → the argument, which is also the attribute


def _record(cls: Any, same: str = "", **renamed: str) -> Record:
    return Record(cls, {name: name for name in same.split()} | renamed)


_WALK = "depth mu area_power balanced normalize tottering attribute vertex_kernel edge_attribute"
_REFINING = "n_iter attribute edge_attribute"
_INSPECTOR = (
    "looker surface arrangement blend arrangement_scales threshold promised_rate highest_level brightness_range "
    "names jpegs good_digests"
)
RECORDS = {
    "ColourHistograms": _record(features.ColourHistograms, "bins space size"),
    "HarrisJets": _record(features.HarrisJets, "n_points cells scale size"),
    "DeepLevels": _record(DeepLevels, "levels backbone revision checksum quantise follow_flags layer_regions"),
    "DenseMoments": _record(DenseMoments, "size outputs"),
    "Likeness": _record(Fingerprints),
    "RegionLevels": _record(RegionLevels, "levels size"),
    "ColourRegions": _record(ColourRegions, "n_regions size"),
    "SpreadJets": _record(SpreadJets, "size"),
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
    "UnorderedTreeWalk": _record(kernels.UnorderedTreeWalk, f"{_WALK} arity lam branching"),
    "WeisfeilerLehman": _record(kernels.WeisfeilerLehman, _REFINING),
    "WeisfeilerLehmanOptimalAssignment": _record(kernels.WeisfeilerLehmanOptimalAssignment, _REFINING),
    "ShortestPath": _record(kernels.ShortestPath, "attribute"),
    "GraphHopper": _record(kernels.GraphHopper, "mu attribute vertex_kernel"),
    "PyramidMatch": _record(kernels.PyramidMatch, "side levels origin"),
    "Summation": _record(kernels.Summation, "sigma local"),
    "Matching": _record(kernels.Matching, "sigma local n_pairs"),
    "OptimalMatching": _record(kernels.OptimalMatching, "sigma local"),
    "BestMatches": _record(kernels.BestMatches, "sigma local"),
    "PrincipalAngles": _record(kernels.PrincipalAngles, "rank sigma"),
    "Bhattacharyya": _record(kernels.Bhattacharyya, "sigma"),
    "CovarianceRoot": _record(kernels.CovarianceRoot),
    "Placed": _record(kernels.Placed, "kernel position_weight"),
    "Projection": _record(Projection, "path mean deviation axes"),
    "Column": _record(ExtraColumn, "name categories mean deviation"),
    "Finding": _record(Definiteness, "min_eigenvalue negative_mass repair"),
    "PatchGrids": _record(PatchGrids, "size mask"),
    "DeepPatchGrids": _record(DeepPatchGrids, "size mask backbone revision checksum"),
    "Looker": _record(Looker, "extractors reading side"),
    "Reading": _record(Reading, "windows bands page"),
    "Usual": _record(Usual, "mean axes deviations memory"),
    "Surface": _record(Surface, "layers towards_defects"),
    "Arrangement": _record(Arrangement, "axes good"),
    "Blend": _record(Blend, "levels spans weights"),
    "Sketcher": _record(Sketcher, "whole_bits part_bits centres scales"),
    "Inspector": _record(TrainedInspector, _INSPECTOR),
}


class Fields(NamedTuple):
    """A record that no one class stands for. The schema builds it, and takes it apart, by hand."""

    type: str
    fields: dict[str, Any]


ASSEMBLED = ("Reader", "Machine", "Term")
