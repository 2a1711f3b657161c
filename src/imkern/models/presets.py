"""Which features and kernels a model uses. A stored model carries its own recipe, so these may change."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from json import JSONDecodeError, loads
from typing import NamedTuple

from sklearn.base import clone

from imkern import kernels as k
from imkern.features import ColourHistograms, HarrisJets
from imkern.features.backbone import DEFAULT_BACKBONE, is_installed, load_backbone
from imkern.features.base import Extractor
from imkern.features.deep import DeepLevels
from imkern.features.likeness import Likeness
from imkern.features.moments import DenseMoments
from imkern.features.regions import RegionLevels
from imkern.models.terms import Term
from imkern.runtime import require
from imkern.runtime.errors import require_choice

PRESETS = ("auto", "fast", "classic", "deep", "deep-only")
LABELS = ("colour", "texture")


class Recipe(NamedTuple):
    name: str
    extractors: dict[str, Extractor]
    terms: list[Term]


def _on_regions(name: str, level: int, kernel: k.Kernel, weight: float, sharpness: float) -> Term:
    return Term(name, f"regions/{level}", kernel, weight, LABELS, sharpness=sharpness)


def _on_tokens(name: str, level: int, kernel: k.Kernel, weight: float, sharpness: float) -> Term:
    return Term(name, f"tokens/{level}", kernel, weight, scaling="centre", sharpness=sharpness)


HISTOGRAM = Term("histogram", "colours", k.ChiSquared(), sharpness=1.0)
_EDGES = Term("edge moments", "moments/edges", k.Gaussian(), 1.5, sharpness=0.7)
_SHAPE = Term("shape moments", "moments/shape", k.Gaussian(), 2.0, sharpness=0.7)
_GRAIN = Term("grain moments", "moments/grain", k.Gaussian(), 1.0, sharpness=0.7)
_REGIONS = _on_regions("region matching", 12, k.Normalized(k.Matching(local="chi2")), 2.0, 1.5)
_CLASSIC = [
    _REGIONS,
    _on_regions("region best matches", 32, k.BestMatches(local="chi2"), 2.0, 1.5),
    _on_regions("tree-walk", 32, k.TreeWalk(depth=3, arity=2, balanced=True), 0.5, 0.3),
    Term("point matching", "jets", k.Normalized(k.Matching()), 1.0, sharpness=3.0),
    _EDGES,
    _SHAPE,
    _GRAIN,
]
_DEEP = [
    _on_tokens("deep best matches, 4 regions", 4, k.BestMatches(), 2.0, 0.25),
    _on_tokens("deep best matches, 6 regions", 6, k.BestMatches(), 2.5, 0.25),
    _on_tokens("deep best matches, 24 regions", 24, k.BestMatches(), 2.5, 0.25),
    _on_tokens("deep matching", 6, k.Normalized(k.Matching()), 0.3, 1.0),
    _on_tokens("deep walk", 24, k.Walk(depth=2, balanced=True, area_power=0.1, vertex_kernel="gaussian"), 1.0, 1.0),
    Term("class token", "tokens/class_token", k.Gaussian(), 1.5, scaling="centre", sharpness=0.5),
    Term("middle layers", "tokens/middle", k.Gaussian(), 1.5, scaling="standardise", sharpness=0.5),
]
_TERMS = {
    "fast": [_REGIONS, _EDGES, _GRAIN],
    "classic": _CLASSIC,
    "deep": [*_DEEP, replace(_REGIONS, weight=0.9), replace(_GRAIN, weight=0.3)],
    "deep-only": _DEEP,
}
# Without labels, deep features rank by the background. Two nearly equal regions tell of the same object.
_CLOSEST = _on_regions("closest regions", 12, k.Normalized(k.Matching(local="chi2", n_pairs=2)), 10.0, 12.0)
MORE_FOR_SEARCH = {"deep": [_CLOSEST]}

_ON_SETS: dict[str, k.Kernel] = {
    "summation": k.Summation(),
    "matching": k.Matching(),
    "optimal-matching": k.OptimalMatching(),
    "best-matches": k.BestMatches(),
    "principal-angles": k.PrincipalAngles(),
    "bhattacharyya": k.Bhattacharyya(),
}
_ON_GRAPHS: dict[str, k.Kernel] = {
    "walk": k.Walk(depth=3, balanced=True),
    "treewalk": k.TreeWalk(depth=4, arity=3, branching=0.1, balanced=True),
}
KERNEL_NAMES = ("histogram", *_ON_SETS, *_ON_GRAPHS)


def _named_term(spec: str, deep: bool) -> Term:
    """From a kernel's name, with any settings after it, as in ``walk:depth=4,mu=0.2``."""
    name, _, tail = spec.partition(":")
    require_choice("the kernel", name, KERNEL_NAMES)
    if name == "histogram":
        term = HISTOGRAM
    elif name in _ON_SETS:
        kernel = k.Normalized(_ON_SETS[name])
        term = _on_tokens(name, 24, kernel, 1, 1.0) if deep else Term(name, "jets", kernel, sharpness=4.0)
    else:
        term = (_on_tokens if deep else _on_regions)(name, 24 if deep else 32, _ON_GRAPHS[name], 1, 0.5)
    term = replace(term, name=spec, kernel=clone(term.kernel))
    if deep and name in _ON_GRAPHS:
        term.kernel.set_params(vertex_kernel="gaussian")
    known = set(term.kernel_itself.get_params()) - {"normalize", "attribute"}
    for setting in filter(None, tail.split(",")):
        key, _, value = setting.partition("=")
        require_choice(f"a setting of {name}", key, sorted(known))
        with suppress(JSONDecodeError):
            value = loads(value.lower())
        term.kernel_itself.set_params(**{key: value})
        term = replace(term, sharpness=None) if key in ("sigma", "mu") else term
    term.kernel_itself._check_settings()
    return term


def resolve(preset: str) -> str:
    require_choice("preset", preset, PRESETS)
    return preset if preset != "auto" else "deep" if is_installed() else "classic"


def make_recipe(preset: str, kernels: Sequence[str] | None = None, backbone: str | None = None) -> Recipe:
    """Named kernels replace the preset's own. They use deep features only if that is asked for by name."""
    name = resolve("classic" if preset == "auto" and kernels and not backbone else preset)
    name = "deep" if preset == "auto" and backbone else name
    deep = name.startswith("deep")
    require(deep or not backbone, f"a backbone is for the deep presets, not for {name}")
    specs = list(dict.fromkeys([kernels] if isinstance(kernels, str) else kernels or ()))
    terms = [_named_term(spec, deep) for spec in specs] or _TERMS[name]
    size = 256 if name == "classic" else 128

    def levels(channel: str) -> list[int]:
        parts = (term.channel.partition("/") for term in terms)
        return sorted({int(level) for head, _, level in parts if head == channel and level.isdigit()})

    available: dict[str, Extractor] = {
        "jets": HarrisJets(size=size),
        "regions": RegionLevels(levels=levels("regions"), size=size),
        "moments": DenseMoments(size=size),
    }
    used = {term.channel.partition("/")[0] for term in terms}
    if "tokens" in used:
        source = str(backbone or DEFAULT_BACKBONE)
        source = os.path.abspath(source) if os.path.isdir(source) else source
        revision = load_backbone(source, None).revision
        available["tokens"] = DeepLevels(levels=levels("tokens"), backbone=source, revision=revision)
    extractors = {"likeness": Likeness(), "colours": ColourHistograms()}
    return Recipe(" + ".join(specs) or name, extractors | {c: available[c] for c in available if c in used}, terms)
