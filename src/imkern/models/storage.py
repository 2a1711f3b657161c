"""Models and indexes to and from the archive. docs/format.md describes the document."""

import os
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from imkern import __version__
from imkern.io.archive import read_archive, write_archive
from imkern.models.reading import Reader
from imkern.models.schema import RECORDS, STATES
from imkern.models.terms import Term, stack
from imkern.runtime import require
from imkern.runtime.cache import Arrays
from imkern.runtime.files import PathLike
from imkern.structures.channels import Channels, pack, unpack
from imkern.structures.ragged import under

_NAMES = {record.cls: name for name, record in RECORDS.items()}
_STORED: dict[str, Any] = {}


class Stored(BaseEstimator):
    """An estimator that ``save`` writes and ``load`` reads: its settings, and the attributes in ``_state``."""

    _state: tuple[str, ...] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("imkern.") and not cls.__name__.startswith("_"):
            _STORED[cls.__name__] = cls

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._state)

    def save(self, path: PathLike) -> None:
        """Write one self-contained file, atomically."""
        check_is_fitted(self)
        arrays: Arrays = {}
        kind = next(name for name, cls in _STORED.items() if isinstance(self, cls))
        settings = {name: getattr(self, name) for name in _STORED[kind]._get_param_names()}
        state = {key: getattr(self, name) for key, name in STATES[kind].items()}
        contents = {"settings": _encode(settings, arrays), "state": _encode(state, arrays)}
        write_archive(path, {"written_by": __version__, "kind": kind} | contents, arrays)

    def _check_state(self) -> None:
        """Raise if the attributes, which came from a file, do not fit together."""
        raise NotImplementedError


def load(path: PathLike) -> Any:
    """The classifier, regressor or index stored at ``path``. No code in the file is run."""

    def build(document: dict[str, Any], arrays: Arrays) -> Stored:
        estimator = _STORED[document["kind"]](**_decode(document["settings"], arrays))
        state = _decode(document["state"], arrays)
        for key, name in STATES[document["kind"]].items():
            setattr(estimator, name, state[key])
        estimator._check_state()
        return estimator

    return read_archive(path, build)


def _encode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"objects": _encode(value.tolist(), arrays)}
    if isinstance(value, np.ndarray | Channels):
        name = str(len(arrays))
        named = {name: value} if isinstance(value, np.ndarray) else {f"{name}/{k}": a for k, a in pack(value).items()}
        arrays |= named
        return {"array" if isinstance(value, np.ndarray) else "channels": name}
    if type(value) in _NAMES:
        fields = {key: getattr(value, name) for key, name in RECORDS[_NAMES[type(value)]].fields.items()}
        return {"type": _NAMES[type(value)], "fields": _encode(fields, arrays)["dict"]}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return (
        value.item() if isinstance(value, np.generic) else os.fspath(value) if isinstance(value, os.PathLike) else value
    )


def _decode(value: Any, arrays: Arrays) -> Any:
    match value:
        case {"array": name}:
            return arrays[name]
        case {"objects": items}:
            return np.array(items, object)
        case {"channels": name}:
            return unpack(under(name, arrays))
        case {"type": name, "fields": fields}:
            record = RECORDS[name]
            return record.cls(**{record.fields[key]: _decode(item, arrays) for key, item in fields.items()})
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case list():
            return [_decode(item, arrays) for item in value]
    return value


def check_comparison(reader: Reader, terms: list[Term], reference: Channels) -> None:
    """Check all that stands between a new picture and its kernel values against ``reference``."""
    require(terms and len(reference), "it has no kernels or no pictures")
    require(all(float(level) > 0 for level in reader.white.values()), "a white level is not positive")
    for extractor in reader.extractors.values():
        extractor._check_settings()
    for column in reader.columns:
        column.encode([0], 1)
    reference.at("likeness/thumbnail")
    sources = {*reader.extractors, *(f"column {k}" for k in range(len(reader.columns)))}
    for term in terms:
        require(term.channel.partition("/")[0] in sources, f"nothing yields the channel {term.channel}")
        require(0 < term.weight < np.inf and 0 < term.variance < np.inf, f"the weight of {term.name} is out of range")
    with np.errstate(all="raise", under="ignore"):
        stack(terms, reference[:1])  # each kernel checks its own settings and input
