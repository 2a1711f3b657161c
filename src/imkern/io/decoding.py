"""From the bytes of a file to its samples, at their full depth."""

import io
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image

from imkern.runtime import InputError, require

MAX_PIXELS = 250_000_000  # set by hand, to admit a 200-megapixel photo
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000")
_HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class TooManyPixels(InputError):
    """A picture that is refused for the size that its header states."""


class Decoded(NamedTuple):
    samples: Image.Image | np.ndarray  # an array where there are more than 8 bits
    orientation: int = 1
    profile: bytes | None = None
    pages: int = 1


@cache
def _openers() -> list[Any]:
    with suppress(ImportError):
        import_module("pillow_heif").register_heif_opener()
    Image.init()
    return [Image.OPEN[name] for name in FORMATS if name in Image.OPEN]


def open_header(file: IO[bytes], max_pixels: int = MAX_PIXELS) -> Image.Image | None:
    """The picture, not yet decoded; None for a TIFF with a layout that Pillow does not know.

    ``Image.open`` refuses a 200-megapixel photo unless a process-wide limit is lifted, so this calls its plugins.
    """
    prefix = file.read(16)
    require(prefix, "the file is empty")
    for opener, accepts in _openers():
        if accepts(prefix) is True:
            file.seek(0)
            with suppress(SyntaxError):  # a plugin's way to say "not mine"
                picture = opener(file, "")
                _require_size(picture.width, picture.height, max_pixels)
                return picture
    if prefix.startswith(_TIFF_SIGNATURES):
        return None
    if prefix[8:12] in _HEIF_BRANDS and "HEIF" not in Image.OPEN:
        raise InputError('reading HEIC needs the heic extra: pip install ".[heic]" in imkern\'s folder')
    raise InputError("it is not a picture in a known format, or its header is damaged")


def check_header(data: bytes, max_pixels: int) -> None:
    """Refuse what is no picture, or too large a one, and decode nothing."""
    if open_header(io.BytesIO(data), max_pixels) is None:
        import tifffile

        with tifffile.TiffFile(io.BytesIO(data)) as tiff:
            _require_tiff_size(tiff.pages.first, max_pixels)


def _require_size(width: int, height: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        raise TooManyPixels(f"{width} × {height} is past the limit of {max_pixels / 1e6:g} megapixels")


def _require_tiff_size(page: Any, max_pixels: int) -> None:
    _require_size(page.imagewidth, page.imagelength * page.imagedepth, max_pixels)


def is_deep(picture: Image.Image | None) -> bool:
    return picture is None or picture.mode.startswith(("I", "F")) or _loses_bits(picture)


def _loses_bits(picture: Any) -> bool:
    """Whether this is 16-bit colour, of which Pillow would keep only the high byte."""
    unread = picture.format in ("PNG", "TIFF") and picture.mode in ("RGB", "RGBA")
    return unread and any(";16" in str(tile.args) for tile in picture.tile)


def decode(data: bytes, size: int) -> Decoded:
    """A JPEG is decoded at a fraction of its size, as long as that leaves ``size`` pixels along its longer side."""
    picture = open_header(io.BytesIO(data))
    if picture is None:
        return _decode_tiff(data)
    # A phone's JPEG holds previews and gain maps, which are no pages.
    pages = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
    if _loses_bits(picture):
        import cv2

        picture.load()  # OpenCV would pass over a truncated file
        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        require(samples is not None, "its 16-bit colour data cannot be decoded")
        rgb = samples[..., [2, 1, 0, 3][: samples.shape[2]]]
        return from_pillow(picture)._replace(samples=rgb, pages=pages)
    scale = min(1, size / max(picture.size))
    picture.draft(None, (max(1, int(picture.width * scale)), max(1, int(picture.height * scale))))
    return from_pillow(picture)._replace(pages=pages)


def from_pillow(picture: Image.Image) -> Decoded:
    picture.load()  # turns a TIFF upright, and drops its orientation tag
    orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
    samples = np.asarray(picture) if picture.mode.startswith(("I", "F")) else picture
    return Decoded(samples, orientation, picture.info.get("icc_profile"))


def _decode_tiff(data: bytes) -> Decoded:
    """Float colour, and the other TIFFs that Pillow has no mode for."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        _require_tiff_size(page, MAX_PIXELS)
        require(page.samplesperpixel <= 4, f"it has {page.samplesperpixel} channels; imkern reads grey and colour")
        samples = page.asarray()
        samples = np.moveaxis(samples, 0, -1) if page.axes == "SYX" else samples
        return Decoded(samples, page.tags.valueof("Orientation", 1), page.iccprofile, len(tiff.pages))
