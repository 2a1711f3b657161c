"""A decision value, split over the parts of the picture by the kernels' own sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imkern.features.adjacency import MAP_SIDE
from imkern.features.likeness import open_thumbnail
from imkern.models.machine import Machine
from imkern.models.terms import stack
from imkern.structures import Graphs
from imkern.structures.channels import Channels

N_WITNESSES, N_LINKS = 3, 4
POINT_RADIUS = 0.025  # of the blob over which a point's contribution is drawn, as a share of the picture


@dataclass(frozen=True, kw_only=True)
class Witness:
    """A training picture that spoke for the decision."""

    name: str
    thumbnail: np.ndarray = field(repr=False)
    contribution: float
    links: np.ndarray = field(repr=False)  # rows of x, y in the picture and x, y here, as shares; strongest first


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """``value`` is ``heat.sum() + whole_picture + bias``. Draw it with ``imkern.report.plot_explanation``."""

    label: Any
    value: float
    bias: float
    whole_picture: float  # from the kernels that have no parts
    contributions: dict[str, np.ndarray] = field(repr=False)  # per kernel, one number for each point or region
    heat: np.ndarray = field(repr=False)  # all of those, on a grid stretched over the picture
    picture: np.ndarray = field(repr=False)
    witnesses: list[Witness]


def footprints(structure: Any) -> np.ndarray:
    """``(parts, side, side)``: where each part of a single picture lies. Each sums to one."""
    if isinstance(structure, Graphs):
        masks = (structure.region_map(0) == np.arange(structure.sizes[0])[:, None, None]).astype(np.float64)
    else:
        masks = np.zeros((structure.sizes[0], MAP_SIDE, MAP_SIDE))
    # A point, or a region too small for the grid, is a blob.
    small, grid = ~masks.any((1, 2)), (np.arange(MAP_SIDE) + 0.5) / MAP_SIDE
    x, y = np.exp(-(((structure.positions(0)[small].T[:, :, None] - grid) / POINT_RADIUS) ** 2) / 2)
    masks[small] = y[:, :, None] * x[:, None, :]
    return masks / masks.sum((1, 2), keepdims=True)


def explain(
    machine: Machine, names: Sequence[str], query: Channels, column: int, label: Any, pixels: Any
) -> Explanation:
    reference, coefficients = machine.reference, machine.coefficients[:, :, column]
    shares = stack(machine.terms, query, reference)[:, 0]
    # Each term's coefficients sum to zero, so a picture speaks only by being more alike than the others.
    support = (coefficients * (shares - shares.mean(1, keepdims=True))).sum(0)
    speaks_for = np.flatnonzero((coefficients.sum(0) > 0) & (support > 0))
    deciding = speaks_for[np.argsort(-support[speaks_for], kind="stable")[:N_WITNESSES]]

    heat, contributions = np.zeros((MAP_SIDE, MAP_SIDE)), {}
    links: dict[int, list[Any]] = {j: [] for j in deciding}
    for term, weights in zip(machine.terms, coefficients):
        try:
            parts = term.kernel.parts(term.structure(query), term.structure(reference))
        except NotImplementedError:
            continue
        here, there = query.at(term.channel), reference.at(term.channel)
        own = weights @ np.array([part.sum(1) for part in parts])
        if not own.any():  # a picture without points or walks still scores 1 with its like
            continue
        contributions[term.name] = own
        heat += np.tensordot(own, footprints(here), 1)
        for j in (j for j in deciding if parts[j].size):
            strengths = np.maximum(own, 0) * parts[j].max(1) / np.maximum(parts[j].sum(1), 1e-30)
            links[j] += zip(strengths, here.positions(0), there.positions(j)[parts[j].argmax(1)])

    total, bias = float((coefficients * shares).sum()), float(machine.intercept[column])
    thumbnails = reference.at("likeness/thumbnail")
    witnesses = [
        Witness(name=names[j], thumbnail=open_thumbnail(thumbnails[j]), contribution=support[j], links=_apart(links[j]))
        for j in deciding
    ]
    unsplit = [k for k, term in enumerate(machine.terms) if term.name not in contributions]
    return Explanation(
        label=label,
        value=total + bias,
        bias=bias,
        whole_picture=float((coefficients * shares)[unsplit].sum()),
        contributions=contributions,
        heat=heat,
        picture=pixels,
        witnesses=witnesses,
    )


def _apart(links: list[Any]) -> np.ndarray:
    """The strongest links that start at different places."""
    kept: list[Any] = []
    ranked = sorted(links, key=lambda link: -link[0])
    for strength, here, there in ranked:
        if strength > 0.2 * ranked[0][0] and all(np.hypot(*(here - other[:2])) > 0.08 for other in kept):
            kept.append(np.concatenate([here, there]))
    return np.reshape(kept[:N_LINKS], (-1, 4))
