"""The labels of a folder's pictures, in SQLite. docs/format.md describes the file."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path

from imkern.runtime import InputError, require
from imkern.runtime.cache import digest
from imkern.runtime.files import replacing

FILE_NAME = ".imkern-labels.sqlite"
APPLICATION_ID = int.from_bytes(b"imkL")
VERSION = 1
LOCK_SECONDS = 30  # that a write waits for another process's, of which the longest lists a large folder

_SCHEMA = f"""
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY,
    path BLOB NOT NULL,            -- from the folder, with forward slashes; bytes, since a name need not be UTF-8
    stamp TEXT NOT NULL,           -- size, time and inode: while they stay, so does the content
    digest TEXT,                   -- of the content, once it has been read
    present INTEGER NOT NULL,      -- a picture that is gone keeps its row, in case it comes back
    class INTEGER REFERENCES classes,
    skipped INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL, deleted INTEGER NOT NULL DEFAULT 0);
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    picture INTEGER REFERENCES pictures,  -- null for a change to a class
    class_name TEXT
);
CREATE TABLE checks (
    id INTEGER PRIMARY KEY,
    pool INTEGER NOT NULL,         -- the unlabelled pictures from which the sample was drawn
    n_right INTEGER,               -- null until it is finished
    revision INTEGER,              -- the last row of history then
    abandoned INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE samples (spot_check INTEGER REFERENCES checks, picture INTEGER REFERENCES pictures, guess INTEGER);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION}
"""


class CannotKeep(OSError):
    """A change was not stored, and nothing of it remains."""


def store_path(folder: Path) -> Path:
    """Inside the folder, so that the labels move with it. For a read-only one, among the user's own data."""
    inside = folder / FILE_NAME
    data = Path(os.environ.get("IMKERN_DATA_DIR") or user_data_path("imkern"))
    outside = data / "labels" / f"{digest(str(folder.resolve()))}.sqlite"
    if outside.exists():
        return outside
    if _can_write(inside):
        return inside
    outside.parent.mkdir(parents=True, exist_ok=True)
    if inside.exists():  # the folder was labelled before it became read-only
        with replacing(outside) as copy, open(inside, "rb") as original:
            os.chmod(copy.name, 0o600)
            copy.write(original.read())
    return outside


def _can_write(file: Path) -> bool:
    """SQLite also needs the folder, for its journal."""
    return os.access(file.parent, os.W_OK) and (not file.exists() or os.access(file, os.W_OK))


class LabelStore:
    """One file, which several threads and processes may share. Each transaction is on the disk when its block ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        if not path.exists():
            path.touch(0o600)  # for no other user to read
        try:
            self._connection = sqlite3.connect(path, LOCK_SECONDS, isolation_level=None, check_same_thread=False)
            # The plain journal, since a write-ahead log does not work on a network's disks.
            self._connection.execute("PRAGMA synchronous = EXTRA")
            self._connection.execute("PRAGMA foreign_keys = ON")
            self._create_or_check()
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot open the labels in {path}: {error}. The file is left as it is") from None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._transaction("BEGIN IMMEDIATE") as connection:
                yield connection
        except sqlite3.OperationalError as error:
            raise CannotKeep(f"cannot write to {self.path}: {error}") from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection as connection:
            connection.execute(begin)
            yield connection

    def _create_or_check(self) -> None:
        with self.writing() as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA.split(";\n"):
                    connection.execute(statement)
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        require(application == APPLICATION_ID, f"{self.path} is a database, but not of imkern's labels")
        require(
            version <= VERSION, f"{self.path} has version {version}, from a newer imkern; upgrade imkern to open it"
        )
