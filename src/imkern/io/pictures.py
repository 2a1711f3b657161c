"""The one place where a file, an array or a PIL image becomes upright, opaque, 8-bit sRGB."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from imkern.io import decoding
from imkern.runtime import InputError, require, warn

WORKING_SIZE = 512  # only an inspector looks at more pixels than this along a side

# The sample value that stands for white, for "integer" and for "float" pictures of more than 8 bits.
WhiteLevels = dict[str, float]
Source = bytes | np.ndarray | decoding.Decoded

# The usual values of white: 8, 12, 16 and 32 bits.
_FULL_SCALES = (255, 4095, 65535, 2**32 - 1)
# Filters push floats a little out of range. How far they may go was set by hand.
_UNIT_OVERSHOOT = 1.5  # floats up to this are taken to run from 0 to 1
_OVERSHOOT = 1.1  # the same for the other full scales, as a factor
_UNDERSHOOT = 0.25  # negative values down to this share of white are clipped, and lower ones refused

# By EXIF orientation.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_picture(picture: Any) -> np.ndarray:
    """Read a picture as imkern sees it: upright, opaque, 8-bit sRGB.

    Parameters
    ----------
    picture : path, bytes, ndarray or PIL image
        Bytes are a file's content. An array has shape (height, width) or (height, width, 1 to 4).

    Returns
    -------
    ndarray of shape (height, width, 3)
        The pixels as uint8, shrunk to at most 512 a side. What was transparent is white.

    Raises
    ------
    InputError
        Naming the picture and the cause, if it cannot be read.

    See Also
    --------
    find_pictures : List the pictures in a folder.
    """
    return read_pixels(picture, WORKING_SIZE)


def read_pixels(picture: Any, size: int) -> np.ndarray:
    """The same, at most ``size`` a side."""
    try:
        pixels, note = to_pixels(fetch(picture), {}, size)
    except InputError as error:
        raise InputError(f"{name_of(picture, 0)}: {error}") from None
    if note:
        warn(f"{name_of(picture, 0)}: {note}")
    return pixels


def as_list(pictures: Any) -> list[Any]:
    single = isinstance(pictures, str | bytes | os.PathLike | Image.Image) or not isinstance(pictures, Iterable)
    if isinstance(pictures, np.ndarray) and pictures.dtype.kind in "biuf":
        single = pictures.ndim < 3 or (pictures.ndim == 3 and pictures.shape[2] in (3, 4))
    require(not single, "expected a list of pictures; put a single one in a list, or see imkern.io.find_pictures")
    return list(pictures)


def name_of(picture: Any, index: int) -> str:
    return str(os.fspath(picture)) if isinstance(picture, str | os.PathLike) else f"picture {index}"


@contextmanager
def _naming_the_cause() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # decoders raise nearly anything on a damaged file
        reason = getattr(error, "strerror", None)
        raise InputError(reason or f"it is damaged or cut short ({error or type(error).__name__})") from None


def fetch(picture: Any) -> Source:
    """A picture's content, in a form that can be hashed and sent to another machine."""
    with _naming_the_cause():
        if isinstance(picture, str | os.PathLike):
            require(os.path.isfile(picture) or not os.path.exists(picture), "it is not a file")
            with open(picture, "rb") as file:
                decoding.open_header(file)  # refuse before reading what may be gigabytes
            return Path(picture).read_bytes()
        if isinstance(picture, bytes):
            return picture
        if isinstance(picture, Image.Image):
            return decoding.from_pillow(picture)
        array = np.asarray(picture)
        require(array.dtype.kind in "biuf", f"expected a path, an array or a PIL image, not {type(picture).__name__}")
        return array


def check_header(data: bytes, max_pixels: int) -> None:
    """Refuse a file's content if its header is not that of a picture of at most ``max_pixels``."""
    with _naming_the_cause():
        decoding.check_header(data, max_pixels)


def _decoded(source: Source, size: int = WORKING_SIZE) -> decoding.Decoded:
    if isinstance(source, bytes):
        return decoding.decode(source, size)
    return decoding.Decoded(source) if isinstance(source, np.ndarray) else source


def to_pixels(source: Source, white: WhiteLevels, size: int = WORKING_SIZE) -> tuple[np.ndarray, str]:
    """The pixels, at most ``size`` a side, and what the user should be told about them, if anything."""
    with _naming_the_cause():
        samples, orientation, profile, pages = _decoded(source, size)
        notes = [f"only the first of its {pages} pages is used"] if pages > 1 else []
        picture = Image.fromarray(_to_bytes(samples, white)) if isinstance(samples, np.ndarray) else samples
        require(picture.width and picture.height, "it has no pixels")
        mode = "CMYK" if picture.mode == "CMYK" else "L" if picture.mode in ("1", "L", "LA") else "RGB"
        picture = picture.convert(mode + "A" if picture.has_transparency_data else mode)
        if orientation in _UPRIGHT:
            picture = picture.transpose(_UPRIGHT[orientation])
        picture = shrink(picture, size)
        colours = picture.convert(mode)
        if profile:
            try:
                target = ImageCms.createProfile("sRGB")
                colours = ImageCms.profileToProfile(colours, io.BytesIO(profile), target, outputMode="RGB") or colours
            except ImageCms.PyCMSError:
                notes.append("its colour profile is unusable, so it is read as sRGB")
        colours = colours.convert("RGB")
        if picture.mode.endswith("A"):
            colours = Image.composite(colours, Image.new("RGB", picture.size, "white"), picture.getchannel("A"))
        return np.array(colours), "; ".join(notes)


def shrink(picture: Image.Image, size: int) -> Image.Image:
    """At most ``size`` pixels along the longer side."""
    scale = size / max(picture.size)
    if scale >= 1:
        return picture
    shape = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return picture.resize(shape, Image.Resampling.BICUBIC, reducing_gap=4.0)


def _channels(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colour channels, and the alpha channel or none."""
    valid = samples.ndim == 2 or (samples.ndim == 3 and 1 <= samples.shape[2] <= 4)
    require(valid, f"an array must have shape (height, width) or (height, width, 1 to 4), not {samples.shape}")
    require(samples.size, "it has no pixels")
    require(np.isfinite(samples).all(), "it holds NaN or infinity")
    samples = np.atleast_3d(samples)
    n_colours = 1 if samples.shape[2] < 3 else 3
    return samples[..., :n_colours], samples[..., n_colours:]


def _sample_type(samples: np.ndarray) -> str:
    return "float" if samples.dtype.kind == "f" else "integer"


def _own_white(samples: np.ndarray) -> float:
    """The least usual full scale that holds the samples. Never their own maximum, which would equalise brightness."""
    top = float(samples.max())
    is_float = samples.dtype.kind == "f"
    if is_float and top <= _UNIT_OVERSHOOT:
        return 1.0
    levels = _FULL_SCALES[1:] if samples.dtype.itemsize == 2 else _FULL_SCALES
    slack = _OVERSHOOT if is_float else 1
    return next((level for level in levels if top <= level * slack), top)


def _rescaled(samples: np.ndarray, white: float) -> np.ndarray:
    """As uint8, with ``white`` at 255."""
    scaled = samples.astype(np.float32) * (255 / white)
    return np.rint(np.clip(scaled, 0, 255)).astype(np.uint8)


def _to_bytes(samples: np.ndarray, white: WhiteLevels) -> np.ndarray:
    colours, alpha = _channels(samples)
    if samples.dtype == bool:
        layers = [colours * np.uint8(255), alpha * np.uint8(255)]
    elif samples.dtype == np.uint8:
        layers = [colours, alpha]
    else:
        level = white.get(_sample_type(samples), 0)
        if level <= 0 or level < colours.max():  # the data set has no full scale, or this picture exceeds it
            level = max(level, _own_white(colours))
        require(colours.min() >= -level * _UNDERSHOOT, "it has negative values; scale them to lie between 0 and 1")
        opaque = _own_white(alpha) if alpha.size else 1
        layers = [_rescaled(colours, level), _rescaled(alpha, opaque)]
    pixels = np.concatenate(layers, axis=2)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def white_levels(pictures: Iterable[Any]) -> WhiteLevels:
    """One full scale for all the deep pictures of a data set, so that a dark one stays darker than a bright one."""
    levels: WhiteLevels = {}
    for picture in pictures:
        with suppress(InputError), _naming_the_cause():  # an unreadable picture is named when it is described
            if isinstance(picture, str | os.PathLike) and os.path.isfile(picture):
                with open(picture, "rb") as file:
                    if not decoding.is_deep(decoding.open_header(file)):
                        continue
            samples = _decoded(fetch(picture)).samples
            if isinstance(samples, np.ndarray) and samples.dtype not in (bool, np.uint8):
                sample_type = _sample_type(samples)
                colours, _ = _channels(samples)
                levels[sample_type] = max(levels.get(sample_type, 0), _own_white(colours))
    return levels
