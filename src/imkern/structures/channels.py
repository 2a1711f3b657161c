"""Several descriptions of the same pictures, and their form as plain arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from imkern.runtime import require
from imkern.runtime.cache import Arrays
from imkern.structures.blobs import Blobs
from imkern.structures.graphs import Graphs
from imkern.structures.ragged import Collection, finite_floats, under
from imkern.structures.sets import FeatureSets

Structure = FeatureSets | Graphs | Blobs | np.ndarray
_PREFIXES: dict[Any, str] = {FeatureSets: "sets", Graphs: "graphs", Blobs: "blobs"}


class Channels(Collection):
    """Named structures of equal length: for each picture its points, its graph, its histograms."""

    def __init__(self, named: dict[str, Any]) -> None:
        require(len({len(structure) for structure in named.values()}) == 1, "the descriptions differ in length")
        self.named = named

    def at(self, path: str) -> Any:
        """The structure at a path such as ``regions/32``."""
        name, _, rest = path.partition("/")
        return self.named[name].at(rest) if rest else self.named[name]

    def replaced(self, path: str, structure: Any) -> Self:
        name, _, rest = path.partition("/")
        return type(self)(self.named | {name: self.named[name].replaced(rest, structure) if rest else structure})

    def __len__(self) -> int:
        return len(next(iter(self.named.values())))

    def _item(self, index: int) -> Self:
        return self._take(np.array([index]))

    def _take(self, index: np.ndarray | slice) -> Self:
        return type(self)({name: structure[index] for name, structure in self.named.items()})


def pack(thing: Structure | Channels) -> Arrays:
    """Arrays that can be stored, hashed, and joined with :func:`join`."""
    if isinstance(thing, Channels):
        return {f"{name}/{key}": array for name, part in thing.named.items() for key, array in pack(part).items()}
    if isinstance(thing, np.ndarray):
        return {"vectors": thing}
    return {f"{_PREFIXES[type(thing)]}/{key}": array for key, array in thing._pack().items()}


def unpack(arrays: Arrays) -> Any:
    """Undo :func:`pack`, checking everything, since the arrays may come from a file."""
    names = list(dict.fromkeys(key.split("/")[0] for key in arrays))
    if names == ["vectors"]:
        return finite_floats(arrays["vectors"], "vectors", 2)
    for cls, name in _PREFIXES.items():
        if names == [name]:
            return cls._unpack(under(name, arrays))
    return Channels({name: unpack(under(name, arrays)) for name in names})


def join(packs: Iterable[Arrays]) -> Arrays:
    """End to end. The buffers grow in place, so a stream of packs needs no more memory than the result."""
    first: Arrays = {}
    buffers, lengths = defaultdict[str, bytearray](bytearray), Counter[str]()
    for arrays in packs:
        for name, array in arrays.items():
            like = first.setdefault(name, array[:0].copy())
            require(array.shape[1:] == like.shape[1:], f"the features {name} differ in width")
            buffers[name] += array.astype(like.dtype, copy=False).tobytes()
            lengths[name] += len(array)
    return {name: np.ndarray((lengths[name], *a.shape[1:]), a.dtype, buffers[name]) for name, a in first.items()}


def concatenate(things: Iterable[Any]) -> Any:
    return unpack(join(map(pack, things)))
