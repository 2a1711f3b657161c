"""Figures without pyplot, so that they need no screen and share no state."""

import io
import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imkern.io.drawings import marked
from imkern.runtime import require
from imkern.runtime.files import PathLike, replacing, require_writable

FORMATS = ("png", "jpg", "jpeg", "svg", "pdf")


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def axes_or_new(ax: Axes | None) -> Axes:
    return new_figure(5.5, 4).add_subplot() if ax is None else ax


def require_figure_path(path: PathLike) -> None:
    require_writable(path)
    require(Path(path).suffix.lower()[1:] in FORMATS, f"cannot write {path}: end its name in .{', .'.join(FORMATS)}")


def rendered(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the marks of direction, which are not drawn
        figure.savefig(buffer, format=file_format, dpi=110)
    return marked(buffer.getvalue())


def save_figure(figure: Figure, path: PathLike) -> None:
    require_figure_path(path)
    with replacing(path) as file:
        file.write(rendered(figure, Path(path).suffix.lower()[1:]))
