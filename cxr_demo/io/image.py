"""Entry points of the decoder, which serving and training share."""

import io
import os
import stat
from typing import BinaryIO

import numpy as np
from PIL import Image

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import limits
from cxr_demo.io.arrays import decode_array
from cxr_demo.io.decoding import DecodedImage
from cxr_demo.io.raster import decode_pillow_image, decode_raster_file

ImageSource = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

_DICOM_PREAMBLE_BYTES = 128
# Without its preamble, a DICOM file starts at the marker or at a tag of group 2 or 8.
_DICOM_PREFIXES = (b"DICM", b"\x02\x00", b"\x08\x00", b"\x00\x08")


def load_image(source: ImageSource) -> Image.Image:
    """Return a mode "L" image at full contrast, at most 1,500 px long, with EXIF rotation applied.

    Raises:
        ImageDecodeError: The source is unreadable, blank or outside the limits.
    """
    return load_image_with_details(source).image


def load_image_with_details(source: ImageSource) -> DecodedImage:
    """Like `load_image`, with the original size, a color thumbnail and the decoder's notes."""
    decoded = _decode_source(source)
    pixels = np.asarray(decoded.image)
    if pixels.min() == pixels.max():
        raise ImageDecodeError("The image is blank: every pixel is the same. Export it again.")
    return decoded


def decode_image(source: ImageSource) -> Image.Image:
    """Like `load_image`, but allow a blank image, such as an empty mask."""
    return _decode_source(source).image


@np.errstate(over="ignore", invalid="ignore")  # float pixels may be NaN or overflow float32
def _decode_source(source: ImageSource) -> DecodedImage:
    if isinstance(source, Image.Image):
        return decode_pillow_image(source)
    if isinstance(source, np.ndarray):
        return decode_array(source)
    if isinstance(source, bytes | bytearray):
        return _decode_stream(io.BytesIO(source))
    if isinstance(source, str | os.PathLike):
        with _open_regular_file(source) as stream:
            return _decode_stream(stream)
    if not hasattr(source, "seek") or isinstance(source, io.TextIOBase):
        raise ImageDecodeError(
            "An image must be a path, bytes, a file open in binary mode, a PIL image or a NumPy "
            f"array, not {type(source).__name__}."
        )
    return _decode_stream(source)


def _open_regular_file(path: str | os.PathLike[str]) -> BinaryIO:
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISREG(mode):
            return open(path, "rb")
        if stat.S_ISDIR(mode):
            os.scandir(path).close()  # raises if `walk_files` had no permission to list it
    except (OSError, ValueError) as error:  # ValueError: a null character in the path
        cause = getattr(error, "strerror", error)
        raise ImageDecodeError(f"The file cannot be opened: {cause}. Check the path.") from None
    raise ImageDecodeError("This is a directory or a device, not a file. Choose an image file.")


def _decode_stream(stream: BinaryIO) -> DecodedImage:
    try:
        stream.seek(0, os.SEEK_END)
        byte_count = stream.tell()
        stream.seek(0)
        prefix = stream.read(_DICOM_PREAMBLE_BYTES + 4)
    except (OSError, ValueError):
        raise ImageDecodeError(
            "The file is closed, unreadable or not seekable. Pass its path or its bytes."
        ) from None
    if byte_count == 0:
        raise ImageDecodeError("The file is empty. Copy or export it again.")
    if byte_count > limits.MAX_FILE_BYTES:
        raise ImageDecodeError(limits.TOO_MANY_BYTES)
    if prefix[_DICOM_PREAMBLE_BYTES:] == b"DICM" or prefix.startswith(_DICOM_PREFIXES):
        from cxr_demo.io.dicom import decode_dicom  # pydicom is slow to import

        return decode_dicom(stream)
    return decode_raster_file(stream)
