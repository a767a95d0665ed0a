"""Decoding of every format but DICOM, and of PIL images."""

import os
import warnings
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageChops, PngImagePlugin

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import intensity, jpeg, limits, png
from cxr_demo.io.arrays import decode_array
from cxr_demo.io.color import create_color_thumbnail
from cxr_demo.io.decoding import TRUNCATED_FILE_MESSAGE, DecodedImage, call_decoder

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# limits.MAX_PIXELS is lower than Pillow's threshold, and is an error instead of a warning.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")  # bad EXIF
# Editors embed XMP and color profiles that exceed Pillow's default of 1 MB.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 16 * 2**20)

_PILLOW_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "HEIF", "AVIF", "JPEG2000", "PPM")
# The decoder's peak memory per sample, where it exceeds that of the decoded image.
_BYTES_PER_SAMPLE = {"JPEG2000": 6, "AVIF": 4}
_EXIF_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def decode_raster_file(stream: BinaryIO) -> DecodedImage:
    """Decode a seekable binary stream, whose format is detected from its content."""
    codec = _detect_format(stream)
    try:
        # HEIF and AVIF share a signature, so Pillow chooses among all the formats.
        image = call_decoder(codec, Image.open, stream, formats=_PILLOW_FORMATS)
    except ImageDecodeError:
        if codec != "JPEG":
            raise
        codestream = _read_from(stream, 0)
        header = jpeg.read_frame_header(codestream)
        if header.channel_count != 1 or (header.codec, header.precision) == ("JPEG", 8):
            raise
        return decode_array(jpeg.decode_codestream(codestream, header))  # 12-bit or JPEG-LS
    with image, limits.limit_decoding(*image.size):
        _check_single_frame(image)
        if (pixels := _decode_without_pillow(image, stream)) is not None:
            return _apply_exif_orientation(decode_array(pixels), image)
        if codec == "PNG":
            loaded_image = png.load_png(image, stream)
            return _apply_exif_orientation(_convert_image(loaded_image), loaded_image)
        # For a progressive JPEG, libjpeg holds every coefficient at once.
        sample_bytes = 2 if image.info.get("progressive") else _BYTES_PER_SAMPLE.get(codec, 0)
        limits.check_decoded_size(*image.size, sample_bytes * len(image.getbands()))
        width, height = image.size
        factor = intensity.compute_downsampling_factor(width, height)
        image.draft(None, (max(1, width // factor), max(1, height // factor)))
        decoded = _convert_image(image)
        if codec == "JPEG":  # `draft` has reduced image.size
            decoded = replace(decoded, original_size=(width, height))
        return _apply_exif_orientation(decoded, image)


def decode_pillow_image(image: Image.Image) -> DecodedImage:
    """Decode a PIL image of any mode, without modifying or closing it."""
    with limits.limit_decoding(*image.size):
        _check_single_frame(image)
        return _apply_exif_orientation(_convert_image(image), image)


def _read_from(stream: BinaryIO, offset: int, size: int = -1) -> bytes:
    stream.seek(offset, os.SEEK_SET)
    return stream.read(size)


def _detect_format(stream: BinaryIO) -> str:
    prefix = _read_from(stream, 0, 16)
    if prefix.startswith(b"%PDF"):
        raise ImageDecodeError("This is a PDF. Export the X-ray in it as PNG or JPEG.")
    for name in _PILLOW_FORMATS:
        if name not in Image.OPEN:
            Image.init()
        _, accepts_prefix = Image.OPEN.get(name, (None, None))
        if accepts_prefix and accepts_prefix(prefix):
            return name
    raise ImageDecodeError(
        f"This is not an image in a supported format. Use {limits.SUPPORTED_FORMATS}."
    )


def _check_single_frame(image: Image.Image) -> None:
    # Phones store a preview or a gain map as a JPEG's second frame, and scanners as a TIFF's.
    codec = str(image.format)
    if codec == "MPO" or not call_decoder(codec, getattr, image, "is_animated", False):
        return
    if codec == "TIFF":
        frame_index = image.tell()
        call_decoder(codec, image.seek, 1)
        subfile_type = _get_exif_integer(image, ExifTags.Base.NewSubfileType)
        call_decoder(codec, image.seek, frame_index)
        if subfile_type & 1:  # a reduced-resolution copy
            return
    raise ImageDecodeError(limits.TOO_MANY_FRAMES)


def _decode_without_pillow(image: Image.Image, stream: BinaryIO) -> np.ndarray | None:
    """Return the pixels of a file that Pillow handles badly, or None for any other."""
    codec, channel_count = str(image.format), len(image.getbands())
    tile = next(iter(getattr(image, "tile", [])), None)
    # Pillow decodes a PGM of, for example, 12 bits in a Python loop.
    if tile and tile.codec_name == "ppm":
        dtype = np.dtype("u1" if tile.args[-1] < 256 else ">u2")
        byte_count = image.width * image.height * channel_count * dtype.itemsize
        if len(data := _read_from(stream, tile.offset, byte_count)) < byte_count:
            raise ImageDecodeError(TRUNCATED_FILE_MESSAGE)
        return np.frombuffer(data, dtype).reshape(image.height, image.width, channel_count)
    # Pillow drops the low byte of 16-bit color, and holds four copies of a WebP.
    if tile and codec in ("PNG", "TIFF") and channel_count > 1 and ";16" in str(tile.args):
        limits.check_decoded_size(*image.size, 2 * channel_count)
    elif codec != "WEBP" or image.width * image.height <= limits.LARGE_IMAGE_PIXELS:
        return None
    if image.mode == "CMYK":
        return None
    decode = getattr(imagecodecs, f"{codec.lower()}_decode")
    return call_decoder(codec, decode, _read_from(stream, 0))


def _convert_image(image: Image.Image) -> DecodedImage:
    call_decoder(image.format or "image", image.load)  # applies a TIFF's orientation
    width, height = image.size
    values = intensity.downsample_strips(
        lambda top, bottom: _convert_to_gray(image.crop((0, top, width, bottom))), width, height
    )
    gray_image = intensity.rescale_intensity(values)
    return DecodedImage(gray_image, image.size, create_color_thumbnail(image))


def _convert_to_gray(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)
    if image.has_transparency_data:  # composite over black
        image = image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
        image = ImageChops.multiply(image.convert("L"), image.getchannel("A"))
    elif image.mode != "L":
        image = image.getchannel("L") if image.mode == "LAB" else image.convert("L")
    return np.asarray(image)


def _get_exif_integer(image: Image.Image, tag: int) -> int:
    """Return 0 if the tag is absent or the EXIF data is malformed."""
    try:
        value = call_decoder("EXIF", call_decoder("EXIF", image.getexif).get, tag)
    except ImageDecodeError:
        return 0
    return value if isinstance(value, int) else 0


def _apply_exif_orientation(decoded: DecodedImage, source: Image.Image) -> DecodedImage:
    """Transpose after downsampling, where it is cheap."""
    orientation = _get_exif_integer(source, ExifTags.Base.Orientation)
    if (transpose := _EXIF_TRANSPOSES.get(orientation)) is None:
        return decoded
    width, height = decoded.original_size
    return DecodedImage(
        decoded.image.transpose(transpose),
        (height, width) if orientation >= 5 else (width, height),
        decoded.color_thumbnail and decoded.color_thumbnail.transpose(transpose),
    )
