"""What imkern raises and warns with, and the checks of settings."""

import math
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from numbers import Integral, Real


class InputError(ValueError):
    """Input that imkern refuses.

    It is a ``ValueError``. The message names the cause and, where there is one, the way out.
    """


class ImkernWarning(UserWarning):
    """The work goes on, but its result may not be what the user expects.

    It is a ``UserWarning``, so ``warnings.simplefilter`` can silence it or make it an error.
    """


Warnings = list[tuple[str, type[ImkernWarning]]]
_collected: ContextVar[Warnings | None] = ContextVar("imkern_warnings", default=None)


def warn(message: str, category: type[ImkernWarning] = ImkernWarning) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, category, stacklevel=3)
    else:
        collected.append((message, category))


@contextmanager
def collecting_warnings() -> Iterator[Warnings]:
    """For a worker to send them home. Unlike ``warnings.catch_warnings``, it holds for this thread alone."""
    collected: Warnings = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """For a report: the list gets each of the block's warnings once, when the block ends. They are raised then too."""
    messages: list[str] = []
    caught: list[warnings.WarningMessage] | None = None
    try:
        with warnings.catch_warnings(record=True, action="always", category=ImkernWarning) as caught:
            yield messages
    finally:
        for one in caught or ():
            if str(one.message) not in messages:
                messages.append(str(one.message))
                warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    valid = isinstance(value, Integral) and least <= int(value) <= most
    require(valid, f"{name} must be a whole number {span}, not {value!r}")


def require_number(name: str, value: object, *, zero: bool = False, most: float = math.inf) -> None:
    """``value`` is finite and positive, or zero where that is allowed."""
    number = math.nan
    with suppress(OverflowError):  # a whole number beyond any float
        number = float(value) if isinstance(value, Real) else number
    span = ("of at least 0" if zero else "above 0") + ("" if most == math.inf else f" and at most {most:g}")
    valid = math.isfinite(number) and (0 < number <= most or (zero and number == 0))
    require(valid, f"{name} must be a number {span}, not {value!r}")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    require(isinstance(value, str) and value in choices, f"{name} must be one of {', '.join(choices)}, not {value!r}")
