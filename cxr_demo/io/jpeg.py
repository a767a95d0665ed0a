"""JPEG, JPEG-LS and JPEG 2000 codestreams of any precision, decoded with imagecodecs.

Pillow reads neither 12-bit JPEG nor JPEG-LS. Of pydicom's plugins, GDCM aborts the process on
some damaged files, and pylibjpeg's JPEG decoder is GPL.
"""

import struct
from dataclasses import dataclass

import imagecodecs
import numpy as np

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import limits
from cxr_demo.io.decoding import TRUNCATED_FILE_MESSAGE, call_decoder

_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
_JPEG_2000_START = b"\xff\x4f\xff\x51"  # the SOC and SIZ markers
_JPEG_LS_MARKER = 0xF7
_START_OF_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS_MARKER} - {0xC4, 0xC8, 0xCC}


@dataclass(frozen=True)
class FrameHeader:
    """What a codestream declares. `codec` is "JPEG", "JPEG-LS" or "JPEG 2000"."""

    codec: str
    width: int
    height: int
    channel_count: int
    precision: int  # bits per sample


def read_frame_header(codestream: bytes) -> FrameHeader:
    """Parse the header of a codestream, or raise `ImageDecodeError`."""
    try:
        if codestream.startswith(_START_OF_IMAGE):
            return _read_jpeg_header(codestream)
        if (offset := codestream.find(_JPEG_2000_START)) >= 0:  # JP2 boxes may precede it
            right, bottom, left, top, channel_count, depth = struct.unpack_from(
                ">4I16xHB", codestream, offset + 8
            )
            precision = (depth & 0x7F) + 1
            return FrameHeader("JPEG 2000", right - left, bottom - top, channel_count, precision)
    except struct.error:
        raise ImageDecodeError(TRUNCATED_FILE_MESSAGE) from None
    raise ImageDecodeError("The compressed pixels have no JPEG header. Export the file again.")


def _read_jpeg_header(codestream: bytes) -> FrameHeader:
    offset = len(_START_OF_IMAGE)
    while True:
        marker, length = struct.unpack_from(">xBH", codestream, offset)
        if marker in _START_OF_FRAME_MARKERS:
            break
        offset += 1 if marker == 0xFF else 2 + length  # 0xFF is a fill byte
    precision, height, width, channel_count = struct.unpack_from(">BHHB", codestream, offset + 4)
    codec = "JPEG-LS" if marker == _JPEG_LS_MARKER else "JPEG"
    return FrameHeader(codec, width, height, channel_count, precision)


def decode_codestream(codestream: bytes, header: FrameHeader) -> np.ndarray:
    """Return integer samples of shape (H, W) or (H, W, 3). YCbCr is not converted to RGB."""
    if header.channel_count not in (1, 3):
        raise ImageDecodeError(
            f"{header.codec} data with {header.channel_count} channels is not supported. "
            "Export the image in grayscale."
        )
    bytes_per_pixel = header.channel_count * -(-header.precision // 8)
    with limits.limit_decoding(header.width, header.height):
        limits.check_decoded_size(header.width, header.height, 3 * bytes_per_pixel)  # 3 copies
        if header.codec == "JPEG 2000":
            pixels = call_decoder(header.codec, imagecodecs.jpeg2k_decode, codestream)
        elif _END_OF_IMAGE not in codestream.rstrip(b"\0\xff")[-64:]:
            raise ImageDecodeError(TRUNCATED_FILE_MESSAGE)  # libjpeg would fill the rest with gray
        elif header.codec == "JPEG-LS":
            pixels = call_decoder(header.codec, imagecodecs.jpegls_decode, codestream)
        else:
            space = "RGB" if header.channel_count == 3 else None  # the same in and out
            decode = imagecodecs.jpeg8_decode
            pixels = call_decoder("JPEG", decode, codestream, colorspace=space, outcolorspace=space)
    return np.moveaxis(pixels, 0, 2) if len(pixels) == 3 else pixels  # planar output
