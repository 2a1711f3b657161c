"""Spot checks in the label store: a random sample whose guesses are set aside before the user sees it."""

import sqlite3
from functools import lru_cache
from typing import Any

_OPEN = "SELECT id FROM checks WHERE n_right IS NULL AND NOT abandoned"
_SAMPLE = "FROM samples JOIN pictures ON pictures.id = picture WHERE spot_check = ?"


def start(connection: sqlite3.Connection, guesses: dict[int, int], n_pool: int) -> None:
    """``guesses`` has the guessed class of each sampled picture."""
    abandon(connection)
    check = connection.execute("INSERT INTO checks (pool) VALUES (?)", (n_pool,)).lastrowid
    connection.executemany("INSERT INTO samples VALUES (?, ?, ?)", [(check, *pair) for pair in guesses.items()])


def abandon(connection: sqlite3.Connection) -> None:
    connection.execute(f"UPDATE checks SET abandoned = 1 WHERE id IN ({_OPEN})")


def open_sample(connection: sqlite3.Connection) -> dict[int, bool]:
    """The pictures of the check under way, and whether each still waits for the user."""
    (check,) = connection.execute(_OPEN).fetchone() or (None,)
    query = f"SELECT picture, class IS NULL AND NOT skipped AND present {_SAMPLE} ORDER BY samples.rowid"
    return dict(connection.execute(query, (check,)))


def finish_if_done(connection: sqlite3.Connection, revision: int) -> None:
    """A skipped picture counts as a wrong guess, since leaving out the hard ones would flatter."""
    sample = open_sample(connection)
    if sample and not any(sample.values()):
        (check,) = connection.execute(_OPEN).fetchone()
        (n_right,) = connection.execute(f"SELECT count(*) {_SAMPLE} AND class = guess", (check,)).fetchone()
        connection.execute("UPDATE checks SET n_right = ?, revision = ? WHERE id = ?", (n_right, revision, check))


def last_result(connection: sqlite3.Connection, revision: int) -> dict[str, Any] | None:
    finished = connection.execute("SELECT id, pool, n_right, revision FROM checks WHERE n_right IS NOT NULL").fetchall()
    if not finished:
        return None
    check, n_pool, n_right, revision_then = max(finished)
    (size,) = connection.execute(f"SELECT count(*) {_SAMPLE}", (check,)).fetchone()
    low, high = _interval(n_right, size, n_pool, len(finished))
    is_stale = revision != revision_then
    return {"size": size, "right": n_right, "rest": n_pool - size, "low": low, "high": high, "stale": is_stale}


@lru_cache(maxsize=1)
def _interval(n_right: int, size: int, n_pool: int, number: int) -> tuple[float, float]:
    from imkern.evaluation.spot_check import share_of_rest

    return share_of_rest(n_right, size, n_pool, number)
