"""One string of bytes per picture: its thumbnail."""

from typing import Self

import numpy as np

from imkern.runtime import require
from imkern.runtime.cache import Arrays
from imkern.structures.ragged import Collection, Ragged


class Blobs(Collection):
    def __init__(self, table: Ragged) -> None:
        self._table = table

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(Ragged.of({"bytes": np.frombuffer(data, np.uint8)}, [len(data)]))

    def __len__(self) -> int:
        return len(self._table.starts)

    def _item(self, index: int) -> bytes:
        return self._table.item(index, "bytes").tobytes()

    def _take(self, index: np.ndarray | slice) -> Self:
        return type(self)(self._table.take(index))

    def _pack(self) -> Arrays:
        return self._table.pack()

    @classmethod
    def _unpack(cls, arrays: Arrays) -> Self:
        require(arrays["columns/bytes"].dtype == np.uint8, "the thumbnails are not bytes")
        return cls(Ragged.unpack(arrays))
