"""Decoding of the common PNG variants with kornia-rs, which is up to twice as fast as Pillow.

Most rows of an X-ray use the Paeth filter, whose branches dominate the time in Pillow and libpng.
"""

import os
import struct
from typing import BinaryIO

import kornia_rs
from PIL import Image, ImageFile

from cxr_demo.io import limits
from cxr_demo.io.decoding import call_decoder

_HEADER_BYTES = 33  # the signature and the IHDR chunk
_CHUNK_HEADER = struct.Struct(">I4s")  # the length of the data, and the type
_CHECKSUM_BYTES = 4
_END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
_DECODERS = {  # by Pillow's raw mode
    "L": (kornia_rs.io.decode_image_png_u8, "mono"),
    "I;16B": (kornia_rs.io.decode_image_png_u16, "mono"),
    "RGB": (kornia_rs.io.decode_image_png_u8, "rgb"),
    "RGBA": (kornia_rs.io.decode_image_png_u8, "rgba"),
}


def load_png(image: ImageFile.ImageFile, stream: BinaryIO) -> Image.Image:
    """Return a loaded copy of the PNG `image` that was opened from `stream`, or else `image`.

    Pillow keeps the other variants, files with metadata after the pixels, which it reads only
    while decoding, and large images, since kornia-rs holds the GIL and needs more memory.
    """
    tile = next(iter(image.tile), None)
    if not tile or tile.args not in _DECODERS:
        return image
    if image.width * image.height > limits.LARGE_IMAGE_PIXELS:
        return image
    start = tile.offset - _CHUNK_HEADER.size
    stop = _skip_data_chunks(stream, start)
    if stream.read(len(_END_CHUNK)) != _END_CHUNK:
        return image
    stream.seek(0)
    header = stream.read(_HEADER_BYTES)
    stream.seek(start)
    # Pillow has read the metadata, so it is omitted: the two libraries tolerate different faults.
    data = b"".join([header, stream.read(stop - start), _END_CHUNK])
    decode, channels = _DECODERS[str(tile.args)]
    pixels = call_decoder("PNG", decode, data, (image.height, image.width), channels)
    loaded_image = Image.fromarray(pixels[..., 0] if channels == "mono" else pixels)
    loaded_image.info = image.info
    return loaded_image


def _skip_data_chunks(stream: BinaryIO, offset: int) -> int:
    """Seek past the consecutive IDAT chunks that start at `offset`, and return the new offset."""
    stream.seek(offset)
    while len(header := stream.read(_CHUNK_HEADER.size)) == _CHUNK_HEADER.size:
        length, chunk_type = _CHUNK_HEADER.unpack(header)
        if chunk_type != b"IDAT":
            break
        offset = stream.seek(length + _CHECKSUM_BYTES, os.SEEK_CUR)
    return stream.seek(offset)
