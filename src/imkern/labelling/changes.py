"""Reading and changing what a label store holds. Every change gives the change that undoes it."""

import sqlite3
import unicodedata
from dataclasses import dataclass, field
from typing import NamedTuple

from imkern.runtime import require

LONGEST_NAME = 200  # characters of a class's name, which must fit a page and a file system


@dataclass(frozen=True)
class ClassChange:
    id: int
    name: str | None  # None deletes the class, and takes back its labels


@dataclass(frozen=True)
class LabelChange:
    picture: int
    label: int | None  # a class's id
    skipped: bool = False


@dataclass(frozen=True)
class Change:
    classes: list[ClassChange] = field(default_factory=list)
    labels: list[LabelChange] = field(default_factory=list)


class Decisions(NamedTuple):
    """All that the user has decided."""

    revision: int
    classes: dict[int, str]  # the names, by id
    labels: dict[int, int]  # the class of each labelled picture
    skipped: set[int]


def read_revision(connection: sqlite3.Connection) -> int:
    return int(connection.execute("SELECT coalesce(max(id), 0) FROM history").fetchone()[0])


def read_decisions(connection: sqlite3.Connection) -> Decisions:
    return Decisions(
        read_revision(connection),
        _class_names(connection),
        dict(connection.execute("SELECT id, class FROM pictures WHERE class IS NOT NULL")),
        {picture for (picture,) in connection.execute("SELECT id FROM pictures WHERE skipped")},
    )


def apply(connection: sqlite3.Connection, change: Change) -> Change:
    names = _class_names(connection)
    undone_classes = [ClassChange(one.id, names.get(one.id)) for one in change.classes]
    for one in change.classes:
        if one.name is not None:
            _name_class(connection, one.id, one.name)
    names = _class_names(connection)
    undone_labels = [_set_label(connection, one, names) for one in change.labels]
    for one in change.classes:
        if one.name is None:
            undone_labels += [_set_label(connection, LabelChange(i, None), names) for i in _members(connection, one.id)]
            connection.execute("UPDATE classes SET deleted = 1 WHERE id = ?", (one.id,))
            connection.execute("INSERT INTO history (class_name) VALUES (?)", (names.get(one.id),))
    return Change(undone_classes[::-1], undone_labels[::-1])


def new_class(connection: sqlite3.Connection) -> int:
    """The id of a class that does not exist until a change names it."""
    return connection.execute("INSERT INTO classes (name, deleted) VALUES ('', 1)").lastrowid or 0


def merging(connection: sqlite3.Connection, source: int, target: int) -> Change:
    """The change that gives one class's pictures to another, and deletes it."""
    require(source != target and {source, target} <= set(_class_names(connection)), "merge needs two different classes")
    return Change([ClassChange(source, None)], [LabelChange(i, target) for i in _members(connection, source)])


def importing(connection: sqlite3.Connection, names: dict[int, str]) -> Change:
    """The change that labels these pictures by class name, apart from those that the user has ever decided on."""
    decided = {picture for (picture,) in connection.execute("SELECT DISTINCT picture FROM history")}
    ids = {name: number for number, name in _class_names(connection).items()}
    change = Change()
    for picture, given in names.items():
        if picture not in decided:
            name = clean_name(given)
            if name not in ids:
                ids[name] = new_class(connection)
                change.classes.append(ClassChange(ids[name], name))
            change.labels.append(LabelChange(picture, ids[name]))
    return change


def clean_name(name: str) -> str:
    """As a table's cell would be read back. Bytes that are no text become question marks."""
    name = unicodedata.normalize("NFC", name.encode(errors="replace").decode()).strip()
    require(name, "a class needs a name")
    require(len(name) <= LONGEST_NAME, f"a class's name has at most {LONGEST_NAME} characters")
    require(not any(unicodedata.category(c) == "Cc" for c in name), "a class's name cannot hold control characters")
    return name


def _class_names(connection: sqlite3.Connection) -> dict[int, str]:
    return dict(connection.execute("SELECT id, name FROM classes WHERE NOT deleted ORDER BY id"))


def _members(connection: sqlite3.Connection, class_id: int) -> list[int]:
    return [picture for (picture,) in connection.execute("SELECT id FROM pictures WHERE class = ?", (class_id,))]


def _name_class(connection: sqlite3.Connection, class_id: int, given: str) -> None:
    name = clean_name(given)
    others = {other for number, other in _class_names(connection).items() if number != class_id}
    require(name not in others, f"there is a class called {name} already")
    found = connection.execute("UPDATE classes SET name = ?, deleted = 0 WHERE id = ?", (name, class_id)).rowcount
    require(found, f"there is no class {class_id}")
    connection.execute("INSERT INTO history (class_name) VALUES (?)", (name,))


def _set_label(connection: sqlite3.Connection, change: LabelChange, names: dict[int, str]) -> LabelChange:
    require(change.label is None or change.label in names, "that class has been deleted")
    before = connection.execute("SELECT class, skipped FROM pictures WHERE id = ?", (change.picture,)).fetchone()
    require(before, f"there is no picture {change.picture}")
    skipped = change.skipped and change.label is None
    connection.execute(
        "UPDATE pictures SET class = ?, skipped = ? WHERE id = ?", (change.label, skipped, change.picture)
    )
    name = None if change.label is None else names[change.label]
    connection.execute("INSERT INTO history (picture, class_name) VALUES (?, ?)", (change.picture, name))
    return LabelChange(change.picture, before[0], bool(before[1]))
