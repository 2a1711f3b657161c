"""The file of a model or an index: a zip of one JSON document and plain arrays. Opening it runs no code."""

import json
import zipfile
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from imkern.runtime import InputError, require
from imkern.runtime.cache import Arrays
from imkern.runtime.files import PathLike, replacing, require_writable
from imkern.runtime.settings import require_memory

T = TypeVar("T")
FORMAT_VERSION = 1
_DOCUMENT = "imkern.json"


def write_archive(path: PathLike, document: dict[str, Any], arrays: Arrays) -> None:
    require_writable(path)
    header = {"format": FORMAT_VERSION, "arrays": list(arrays)}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, json.dumps(header | document, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(path: PathLike, build: Callable[[dict[str, Any], Arrays], T]) -> T:
    """``build`` of the contents. Whatever is wrong with them, or fails in ``build``, is one line naming the file."""
    foreign = f"{path} is not an imkern model or index, or is cut short"
    with open(path, "rb") as file:
        require(zipfile.is_zipfile(file), foreign)
        verdict = ""
        try:
            with zipfile.ZipFile(file) as archive:
                verdict = "" if _DOCUMENT in archive.namelist() else foreign
                size = sum(member.file_size for member in archive.infolist())
                require_memory(size, "opening it", "Check that it is the right file")
                document = json.loads(archive.read(_DOCUMENT))
                if document["format"] > FORMAT_VERSION:
                    verdict = f"{path} has format {document['format']}, from a newer imkern; upgrade imkern to open it"
                require(document["format"] == FORMAT_VERSION, "its format version is unknown")
                arrays = {name: _read_array(archive, name) for name in document["arrays"]}
            return build(document, arrays)
        except Exception as error:  # damage can surface as nearly any error of the readers
            cause = str(error) if isinstance(error, InputError) else f"it is damaged ({type(error).__name__}: {error})"
            raise InputError(verdict or f"cannot open {path}: {' '.join(cause.split())[:300]}") from None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(f"{name}.npy") as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        require(not member.read(1), f"the array {name} is longer than it claims")  # the checksum is tested at the end
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"the array {name} holds NaN or infinity")
    return array
