"""From pictures to structures, as scikit-learn transformers."""

from imkern.features.deep import DeepRegions
from imkern.features.histograms import ColourHistograms
from imkern.features.points import HarrisInvariants, HarrisJets
from imkern.features.regions import SegmentationGraphs, graphs_from_regions
from imkern.features.shocks import ShockGraphs
from imkern.features.sift import Sift

__all__ = [
    "ColourHistograms",
    "DeepRegions",
    "HarrisInvariants",
    "HarrisJets",
    "SegmentationGraphs",
    "ShockGraphs",
    "Sift",
    "graphs_from_regions",
]
