"""The result type of every decoder, and the error boundary around third-party codecs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from PIL import Image, PngImagePlugin

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import limits

T = TypeVar("T")

TRUNCATED_FILE_MESSAGE = "The file is cut off or damaged. Copy or export it again."


@dataclass(frozen=True)
class DecodedImage:
    """A decoded input. It holds no metadata of the file.

    Attributes:
        image: Mode "L", at full contrast, with square pixels and at most 1,500 px long.
        original_size: (width, height) of the file's pixel grid, after its EXIF rotation. `image`
            spans that grid, so resizing a map of `image` to this size aligns it with the file.
        color_thumbnail: A small mode "RGB" copy that spans `image`, or None for a gray file.
        notes: One sentence for each tag that was unusable and ignored.
    """

    image: Image.Image
    original_size: tuple[int, int]
    color_thumbnail: Image.Image | None = None
    notes: tuple[str, ...] = ()


def call_decoder(codec: str, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Call a third-party `function`, and translate whatever it raises to `ImageDecodeError`.

    Codecs raise arbitrary exceptions on invalid input. Never pass a function of this package: its
    bugs would be reported as faults of the file. The original text is dropped, because it may
    quote a patient's fields.
    """
    try:
        return function(*args, **kwargs)
    except Exception as error:
        raise ImageDecodeError(_describe_decoder_error(codec, error)) from None


def _describe_decoder_error(codec: str, error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return limits.TOO_MANY_PIXELS
    if isinstance(error, MemoryError):
        return f"The {codec} decoder ran out of memory. Save a smaller copy."
    if "MAX_TEXT_" in str(error):
        return (
            f"The PNG file's text or color profile exceeds the limit of "
            f"{PngImagePlugin.MAX_TEXT_CHUNK >> 20} MB. Save a copy without metadata."
        )
    if isinstance(error, EOFError) or "truncated" in str(error).lower():
        return TRUNCATED_FILE_MESSAGE
    return (
        f"The {codec} decoder cannot read this file: its data is incomplete, invalid or an "
        f"unsupported variant of {codec}. Export it again, for example as PNG."
    )
