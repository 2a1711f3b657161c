"""Regions made of a pretrained model's patch tokens."""

from collections.abc import Sequence

import numpy as np

from imkern.backbones import DEFAULT_BACKBONE, Backbone, load_backbone
from imkern.features.adjacency import region_graph
from imkern.features.base import Extractor
from imkern.features.merging import cut, merge_order
from imkern.features.watershed import boundary_pixels
from imkern.runtime.errors import require_count
from imkern.structures import Graphs
from imkern.structures.channels import Channels

N_EXTREMES = 4  # patches that are averaged at each end, so that no single one decides; set by hand


def _graphs(patches: np.ndarray, levels: Sequence[int]) -> list[Graphs]:
    tokens = patches.reshape(-1, patches.shape[2])
    grid = np.arange(len(tokens)).reshape(patches.shape[:2])
    directions = tokens / np.maximum(np.linalg.norm(tokens, axis=1, keepdims=True), 1e-9)
    order = merge_order(np.ones(len(tokens)), directions, np.column_stack(boundary_pixels(grid)))
    graphs = []
    for level in levels:
        regions = cut(order, len(tokens), level)
        members = (regions == np.arange(regions.max() + 1)[:, None]).astype(np.float32)
        graphs.append(region_graph(regions[grid], {"tokens": members @ tokens / members.sum(1, keepdims=True)}))
    return graphs


def _statistics(layers: Sequence[np.ndarray]) -> np.ndarray:
    """Middle layers know texture, which the last has let go. Their extremes also show small, odd details."""
    summaries = []
    for layer in layers:
        tokens = layer.reshape(-1, layer.shape[2])
        standardised = (tokens - tokens.mean(1, keepdims=True)) / (tokens.std(1, keepdims=True) + 1e-6)
        ranked = np.sort(standardised, axis=0)
        summaries += [ranked[:N_EXTREMES].mean(0), ranked[-N_EXTREMES:].mean(0), ranked.mean(0), ranked.std(0)]
    return np.hstack(summaries)


class _Pretrained(Extractor):
    backbone: str
    revision: str | None

    def _backbone(self) -> Backbone:
        return load_backbone(str(self.backbone), self.revision)

    def _identity(self) -> str:
        return f"{super()._identity()}@{self._backbone().revision}"


class DeepRegions(_Pretrained):
    """A pretrained model's patch tokens, merged into connected regions by Ward's rule. Needs the ``deep`` extra.

    The graphs have the signed attribute ``tokens``, so use ``vertex_kernel="gaussian"``; ``G.sets()`` gives
    the regions to the set kernels. The model runs on a GPU where torch finds one.

    Parameters
    ----------
    n_regions : int, default=16
        The number of regions per picture.
    backbone : str or path, default="facebook/dinov2-small"
        The name of a vision model on the Hugging Face hub, or a local folder, with safetensors weights.
    revision : str, default=None
        A commit of the hub model. By default the one that was downloaded before, or else the latest.

    References
    ----------
    Oquab et al. (2024). DINOv2: learning robust visual features without supervision. TMLR.
    """

    def __init__(self, *, n_regions: int = 16, backbone: str = DEFAULT_BACKBONE, revision: str | None = None) -> None:
        self.n_regions = n_regions
        self.backbone = backbone
        self.revision = revision

    def _check_settings(self) -> None:
        require_count("n_regions", self.n_regions)

    def _describe(self, pixels: np.ndarray) -> Graphs:
        backbone = self._backbone()
        (patches,) = backbone.tokens(pixels, [backbone.depth]).grids
        return _graphs(patches, [self.n_regions])[0]


class DeepLevels(_Pretrained):
    """All that the deep preset takes from one forward pass: graphs by number of regions, and three vectors."""

    def __init__(
        self, *, levels: Sequence[int] = (4, 6, 24), backbone: str = DEFAULT_BACKBONE, revision: str | None = None
    ) -> None:
        self.levels = levels
        self.backbone = backbone
        self.revision = revision

    def _check_settings(self) -> None:
        for level in self.levels:
            require_count("a level", level)

    def _describe(self, pixels: np.ndarray) -> Channels:
        backbone = self._backbone()
        depth = backbone.depth
        summary, (*middle, patches) = backbone.tokens(pixels, [depth // 2, 3 * depth // 4, depth])
        vectors = {"class_token": summary, "mean_patch": patches.mean((0, 1)), "middle": _statistics(middle)}
        graphs = dict(zip(map(str, self.levels), _graphs(patches, self.levels)))
        return Channels(graphs | {name: vector[None].astype(np.float32) for name, vector in vectors.items()})
