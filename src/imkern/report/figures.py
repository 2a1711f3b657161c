"""Figures without pyplot, so that they need no screen and share no state."""

import io
import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imkern.runtime import require
from imkern.runtime.files import PathLike, replacing, require_writable

FORMATS = ("png", "jpg", "jpeg", "svg", "pdf")


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure(5.5, 4).add_subplot() if ax is None else ax


def literal(text: object) -> str:
    """Users' text, which Matplotlib must not take for a formula."""
    return "".join(c if c.isprintable() else "?" for c in str(text)).replace("$", r"\$")


def shortened(text: object, length: int) -> str:
    """As ``literal``, with the middle left out of a long text, since names tend to differ at either end."""
    whole, half = str(text), (length - 1) // 2
    return literal(whole if len(whole) <= length else f"{whole[:half]}…{whole[-half:]}")


def require_figure_path(path: PathLike) -> None:
    require_writable(path)
    require(Path(path).suffix.lower()[1:] in FORMATS, f"cannot write {path}: end its name in .{', .'.join(FORMATS)}")


def rendered(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(buffer, format=file_format, dpi=110)
    return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    require_figure_path(path)
    with replacing(path) as file:
        file.write(rendered(figure, Path(path).suffix.lower()[1:]))
