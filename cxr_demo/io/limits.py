"""Limits on one input file and one batch, and the checks that run before decoding."""

import threading
from contextlib import AbstractContextManager, nullcontext

from cxr_demo.errors import ImageDecodeError

SUPPORTED_FORMATS = "DICOM, PNG, JPEG, JPEG 2000, TIFF, BMP, GIF, WebP, HEIC, AVIF or PGM"
MAX_FILE_BYTES = 100 * 2**20
MAX_PIXELS = 64_000_000
MAX_DECODED_BYTES = 6 * MAX_PIXELS  # keeps the whole app under 1.5 GiB
MIN_IMAGE_SIZE = 64
MAX_BATCH_FILES = 500
LARGE_IMAGE_PIXELS = 12_000_000

TOO_MANY_BYTES = f"The file is larger than {MAX_FILE_BYTES >> 20} MB. Save a smaller copy."
TOO_MANY_PIXELS = f"The image has over {MAX_PIXELS // 10**6} megapixels. Save a smaller copy."
TOO_MANY_FRAMES = "The file holds several frames or pages. Save the frontal X-ray on its own."

_large_image_lock = threading.RLock()


def limit_decoding(width: int, height: int) -> AbstractContextManager[object]:
    """Check the image size, and return the context in which to decode the image.

    Images above `LARGE_IMAGE_PIXELS` are decoded one at a time, which bounds peak memory.

    Raises:
        ImageDecodeError: The size is outside the limits.
    """
    if width * height > MAX_PIXELS:
        raise ImageDecodeError(TOO_MANY_PIXELS)
    if min(width, height) < MIN_IMAGE_SIZE:
        raise ImageDecodeError(
            f"The image is too small ({width} × {height} px). "
            f"Use a copy with at least {MIN_IMAGE_SIZE} px on each side."
        )
    return _large_image_lock if width * height > LARGE_IMAGE_PIXELS else nullcontext()


def check_decoded_size(width: int, height: int, bytes_per_pixel: int) -> None:
    """Raise `ImageDecodeError` if the decoder's buffers would exceed `MAX_DECODED_BYTES`."""
    decoded_bytes = width * height * bytes_per_pixel
    if decoded_bytes > MAX_DECODED_BYTES:
        raise ImageDecodeError(
            f"Decoding needs {decoded_bytes // 10**6} MB ({width} × {height} px, {bytes_per_pixel} "
            f"bytes per pixel), above the limit of {MAX_DECODED_BYTES // 10**6} MB. Save a "
            f"grayscale copy, or one of at most {MAX_DECODED_BYTES // bytes_per_pixel // 10**6} "
            "megapixels."
        )
