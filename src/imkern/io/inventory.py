"""Which row of the label store each file of a folder is, also after it was renamed, moved or edited."""

import os
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from imkern.io.datasets import find_pictures
from imkern.io.label_store import LabelStore
from imkern.runtime.cache import digest


@dataclass
class PoolFile:
    name: str  # its path from the folder, with forward slashes
    path: Path
    stamp: str
    digest: str | None = None
    id: int = 0

    def read_digest(self) -> str | None:
        """Of the content; None if the file cannot be read."""
        if self.digest is None:
            with suppress(OSError):
                self.digest = digest(self.path) if self.path.is_file() else None
        return self.digest


class _Row(NamedTuple):
    id: int
    name: str
    stamp: str
    digest: str | None
    is_decided: bool


def take_inventory(folder: Path, store: LabelStore) -> list[PoolFile]:
    """The folder's pictures, each with its id. Only files that may be labelled ones under a new name are read."""
    start = len(os.path.join(folder, "")) if folder != Path() else 0
    files = [PoolFile(path[start:].replace(os.sep, "/"), Path(path), _stamp(path)) for path in find_pictures(folder)]
    with store.writing() as connection:
        query = "SELECT id, path, stamp, digest, class IS NOT NULL OR skipped FROM pictures ORDER BY present DESC, id"
        rows = [_Row(number, os.fsdecode(path), *rest) for number, path, *rest in connection.execute(query)]
        _match(files, rows)
        _record(files, connection)
    return files


def _stamp(path: str) -> str:
    with suppress(OSError):
        status = os.stat(path)
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"
    return "0"


def _size(stamp: str) -> str:
    return stamp.partition(" ")[0]


def _match(files: list[PoolFile], rows: list[_Row]) -> None:
    """Give the files the ids of their rows, by the surest rule that fits."""
    free = {row.id: row for row in rows}

    def pair(row_key: Any, file_key: Any) -> None:
        waiting: dict[Any, list[_Row]] = {}
        for row in free.values():
            waiting.setdefault(row_key(row), []).append(row)
        waiting.pop(None, None)
        for file in files:
            if not file.id and waiting and (found := waiting.get(file_key(file))):
                row = free.pop(found.pop(0).id)
                file.id = row.id
                if file.stamp == row.stamp:
                    file.digest = row.digest

    def content(file: PoolFile) -> str | None:
        return file.read_digest() if _size(file.stamp) in decided_sizes else None

    # Untouched; and then renamed or moved, which keeps the stamp.
    pair(lambda row: (row.name, row.stamp), lambda file: (file.name, file.stamp))
    pair(lambda row: row.stamp, lambda file: file.stamp)
    # Copied or restored: to the same name, and then to another.
    decided_sizes = {_size(row.stamp) for row in free.values() if row.is_decided}
    pair(lambda row: (row.name, row.digest) if row.is_decided and row.digest else None, lambda f: (f.name, content(f)))
    pair(lambda row: row.digest if row.is_decided else None, content)
    # Edited in place.
    pair(lambda row: row.name, lambda file: file.name)


def _record(files: list[PoolFile], connection: sqlite3.Connection) -> None:
    connection.execute("UPDATE pictures SET present = 0")
    for file in files:
        values = os.fsencode(file.name), file.stamp, file.digest
        if file.id:
            query = "UPDATE pictures SET path = ?, stamp = ?, digest = ?, present = 1 WHERE id = ?"
            connection.execute(query, (*values, file.id))
        else:
            query = "INSERT INTO pictures (path, stamp, digest, present) VALUES (?, ?, ?, 1)"
            file.id = connection.execute(query, values).lastrowid or 0


def record_digests(files: list[PoolFile], store: LabelStore) -> None:
    with store.writing() as connection:
        query = "UPDATE pictures SET digest = ? WHERE id = ? AND stamp = ? AND digest IS NULL"
        connection.executemany(query, [(file.digest, file.id, file.stamp) for file in files])
