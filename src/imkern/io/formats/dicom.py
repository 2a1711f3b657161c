"""DICOM, through pydicom."""

import io
from functools import partial
from typing import Any

import numpy as np

from imkern.io.formats.protocol import Choice, Decoded, Opened, as_picture, declared_scale, page_index
from imkern.runtime import InputError, require


def accepts(prefix: bytes) -> bool:
    return prefix[128:132] == b"DICM"


def open_file(data: bytes, choice: Choice) -> Opened:
    try:
        import pydicom
    except ImportError:
        raise InputError('reading DICOM needs the dicom extra: pip install ".[dicom]" in imkern\'s folder') from None
    dataset = pydicom.dcmread(io.BytesIO(data))
    require("Rows" in dataset, "this DICOM file holds no picture")
    n_pages = int(dataset.get("NumberOfFrames") or 1)
    decode = partial(_decode, dataset, page_index(choice, n_pages))
    is_deep = dataset.BitsAllocated > 8 or "RescaleSlope" in dataset
    sample_type = np.dtype(np.float64 if is_deep else np.uint8)
    return Opened(dataset.Columns, dataset.Rows, dataset.SamplesPerPixel, sample_type, decode, n_pages)


def _decode(dataset: Any, page: int) -> Decoded:
    from pydicom import pixels

    syntax = dataset.file_meta.TransferSyntaxUID
    can_decode = syntax.is_transfer_syntax and pixels.get_decoder(syntax).is_available
    require(can_decode, f"its compression, {syntax.name}, needs pylibjpeg or python-gdcm to be installed")
    stored = pixels.pixel_array(dataset, index=page)  # as RGB, where it is stored as YBR
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(stored, dataset)
        return as_picture(colours if colours.dtype == np.uint8 else (colours >> 8).astype(np.uint8))
    full_scale = declared_scale(dataset.get("BitsStored", 64), stored.dtype)
    if stored.ndim == 3:
        return as_picture(stored)._replace(full_scale=full_scale)

    values = pixels.apply_modality_lut(stored, _rescaling(dataset, page))
    if not np.array_equal(values, stored):
        full_scale = None
    elif stored.dtype == np.uint8:
        values = stored
    if values.dtype != np.uint8:
        values = values.astype(np.float32)  # with and without rescaling, so that a series shares one window
        if (padding := dataset.get("PixelPaddingValue")) is not None:
            low, high = sorted([padding, dataset.get("PixelPaddingRangeLimit", padding)])
            values[(stored >= low) & (stored <= high)] = np.nan
    is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    return as_picture(values)._replace(full_scale=full_scale, is_inverted=is_inverted)


def _rescaling(dataset: Any, page: int) -> Any:
    """The data set that holds the slope and the intercept. An enhanced file keeps them per frame, or once for all."""
    own = dataset.get("PerFrameFunctionalGroupsSequence", [])[page : page + 1]
    for group in (*own, *dataset.get("SharedFunctionalGroupsSequence", [])):
        if "PixelValueTransformationSequence" in group:
            return group.PixelValueTransformationSequence[0]
    return dataset
