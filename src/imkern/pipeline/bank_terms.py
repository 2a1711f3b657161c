"""The terms of ``--kernel walk-bank``: method M of Harchaoui and Bach, on colour alone.

``benchmarks/graph_paper.py ablation`` shows what each choice gains. Deeper walks and more regions gain nothing there.
"""

from imkern.features.colour_regions import WHOLE
from imkern.kernels import ChiSquared, TreeWalk
from imkern.pipeline.channels import COLOUR_REGIONS, Channel
from imkern.pipeline.terms import Term

BANK = "walk-bank"
N_REGIONS = 64
WHOLE_SHARE = 0.4  # of the prior weights


def _walks(name: str, depths: range, *, arity: int, weighted: bool, bandwidth_factor: float) -> list[Term]:
    settings = {"arity": arity, "branching": 0.3, "area_power": float(weighted), "balanced": True}
    return [
        Term(
            f"{name}, depth {depth}",
            Channel(COLOUR_REGIONS, n_regions=N_REGIONS),
            TreeWalk(depth=depth, vertex_kernel="gaussian", **settings),  # type: ignore[arg-type]
            weight=1.0 if weighted and depth > 1 else 0.3,
            bandwidth_factor=bandwidth_factor,
        )
        for depth in depths
    ]


_WALKS = [
    *_walks("walk", range(2, 5), arity=1, weighted=False, bandwidth_factor=1.0),
    *_walks("tree-walk", range(2, 4), arity=3, weighted=False, bandwidth_factor=1.0),
    *_walks("weighted walk", range(2, 6), arity=1, weighted=True, bandwidth_factor=1.0),
    *_walks("sharp weighted walk", range(1, 4), arity=1, weighted=True, bandwidth_factor=4.0),
    *_walks("weighted tree-walk", range(2, 4), arity=3, weighted=True, bandwidth_factor=1.0),
]
_WHOLE_WEIGHT = WHOLE_SHARE / (1 - WHOLE_SHARE) * sum(term.weight for term in _WALKS)
# The walk of one vertex on a graph of one region.
_WHOLE = Term("whole picture", Channel(COLOUR_REGIONS, WHOLE), ChiSquared(), _WHOLE_WEIGHT, bandwidth_factor=1.0)
BANK_TERMS = [_WHOLE, *_WALKS]
