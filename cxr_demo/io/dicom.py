"""Decoding of a DICOM file to the image that a viewer shows. No header value leaves the decoder."""

import io
import logging
import warnings
import zlib
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pydicom
from PIL import Image
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels import apply_color_lut

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import intensity, limits
from cxr_demo.io.color import create_array_color_thumbnail
from cxr_demo.io.decoding import DecodedImage, call_decoder
from cxr_demo.io.dicom_display import build_transfer_function, is_inverted
from cxr_demo.io.dicom_pixels import read_pixels
from cxr_demo.io.dicom_tags import get_code, get_integer, get_numbers

# pydicom's warnings quote the values of elements, which may identify a patient.
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")
logging.getLogger("pydicom").disabled = True
logging.getLogger("pydicom").propagate = False

_MAX_INFLATED_BYTES = 2 * limits.MAX_PIXELS + 2**20
_MAX_PIXEL_ASPECT_RATIO = 4


def decode_dicom(stream: BinaryIO) -> DecodedImage:
    """Decode a seekable binary stream. The limits are checked before the pixels are read."""
    stream.seek(0)
    if stream.read(4) == b"DICM":  # pydicom cannot start at the marker
        stream = io.BytesIO(stream.read())
    _check_inflated_size(stream)
    header = _read_dataset(stream, stop_before_pixels=True)
    width, height = get_integer(header, "Columns"), get_integer(header, "Rows")
    if not width or not height:
        raise ImageDecodeError(
            "This DICOM file holds no image: it has no Rows and Columns. It may be a report, an "
            "index or an incomplete copy. Choose the X-ray's own file."
        )
    if get_integer(header, "NumberOfFrames") > 1:
        raise ImageDecodeError(limits.TOO_MANY_FRAMES)
    del header  # a deflated file's data set holds the whole inflated buffer
    with limits.limit_decoding(width, height):
        dataset = _read_dataset(stream, stop_before_pixels=False)
        decoded = _render_dataset(dataset)
    if decoded.original_size != (width, height):
        note = "The DICOM Rows and Columns differ from the compressed frame, and were ignored."
        decoded = replace(decoded, notes=(*decoded.notes, note))
    return replace(decoded, image=_make_pixels_square(decoded.image, dataset))


def _read_dataset(stream: BinaryIO, stop_before_pixels: bool) -> Dataset:
    stream.seek(0)
    return call_decoder(
        "DICOM", pydicom.dcmread, stream, force=True, stop_before_pixels=stop_before_pixels
    )


def _check_inflated_size(stream: BinaryIO) -> None:
    """Enforce a limit that pydicom lacks: it inflates a deflated file whole."""
    stream.seek(0)
    call_decoder("DICOM", read_preamble, stream, force=True)
    file_meta = call_decoder(
        "DICOM", read_dataset, stream, False, True, stop_when=lambda tag, *_: tag.group != 2
    )
    if get_code(file_meta, "TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, inflated_bytes = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (chunk := stream.read(2**14)):
        inflated_bytes += len(call_decoder("DICOM deflate", inflater.decompress, chunk))
        if inflated_bytes > _MAX_INFLATED_BYTES:
            raise ImageDecodeError(limits.TOO_MANY_BYTES)


def _render_dataset(dataset: Dataset) -> DecodedImage:
    pixels, padding_mask = read_pixels(dataset)
    height, width = pixels.shape[:2]
    if get_code(dataset, "PhotometricInterpretation") == "PALETTE COLOR" and pixels.ndim == 2:
        stride = intensity.compute_downsampling_factor(width, height)  # indices cannot be averaged
        indices = pixels[::stride, ::stride]
        pixels = call_decoder("DICOM palette", apply_color_lut, indices, dataset)[..., :3]
    if pixels.ndim == 3:
        values = intensity.downsample(pixels)
        image = intensity.rescale_intensity(-values if is_inverted(dataset) else values)
        return DecodedImage(image, (width, height), create_array_color_thumbnail(pixels))
    if padding_mask is not None:
        _fill_padding(pixels, padding_mask, dataset)
    values = intensity.downsample(pixels)
    transfer_function, notes = build_transfer_function(dataset, values)
    image = intensity.rescale_intensity(values, transfer_function)
    return DecodedImage(image, (width, height), notes=tuple(notes))


def _fill_padding(pixels: np.ndarray, padding_mask: np.ndarray, dataset: Dataset) -> None:
    """Set the padding to the darkest value of the rest, in place."""
    np.copyto(pixels, pixels.flat[padding_mask.argmin()], where=padding_mask)  # any other value
    extremes = np.array([np.nanmin(pixels), np.nanmax(pixels)])
    transfer_function, _ = build_transfer_function(dataset, pixels)
    darkest_value = extremes[transfer_function(extremes.astype(np.float32)).argmin()]
    np.copyto(pixels, darkest_value, where=padding_mask)


def _make_pixels_square(image: Image.Image, dataset: Dataset) -> Image.Image:
    for keyword in ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing"):
        spacing = get_numbers(dataset, keyword)  # vertical, horizontal
        if len(spacing) == 2 and 0 < max(spacing) <= _MAX_PIXEL_ASPECT_RATIO * min(spacing):
            size = np.multiply(image.size, spacing[::-1]) / min(spacing)
            size *= min(1, intensity.MAX_IMAGE_SIZE / size.max())
            width, height = (max(1, round(length)) for length in size)
            if (width, height) != image.size:
                return image.resize((width, height), Image.Resampling.BICUBIC)
    return image
