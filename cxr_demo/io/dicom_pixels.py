"""The stored pixel values of a DICOM data set, in any supported transfer syntax."""

import cv2
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import get_decoder

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import jpeg, limits
from cxr_demo.io.decoding import TRUNCATED_FILE_MESSAGE, call_decoder
from cxr_demo.io.dicom_tags import get_code, get_integer, get_numbers, get_value

_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_JPEG_SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)


def read_pixels(dataset: Dataset) -> tuple[np.ndarray, np.ndarray | None]:
    """Decode the first frame.

    Returns:
        The stored values, of shape (H, W), or (H, W, 3) in RGB. Second, a Boolean mask of shape
        (H, W) of the pixels that `PixelPaddingValue` marks, or None if there are none.
    """
    keyword = next((keyword for keyword in _PIXEL_KEYWORDS if keyword in dataset), None)
    if keyword is None:
        raise ImageDecodeError(
            "This DICOM file has no complete PixelData: it is cut off, or was exported without "
            "its pixels. Copy or export it again."
        )
    syntax = _get_transfer_syntax(dataset)
    bits_stored = get_integer(dataset, "BitsStored")
    if syntax in _JPEG_SYNTAXES:
        data = get_value(dataset, keyword)
        codestream = call_decoder("DICOM PixelData", get_frame, data, 0, number_of_frames=1)
        header = jpeg.read_frame_header(codestream)
        pixels = jpeg.decode_codestream(codestream, header)
        if header.codec != "JPEG" or not 0 < bits_stored <= header.precision:
            bits_stored = header.precision
    else:
        pixels = _decode_with_pydicom(dataset, keyword, syntax)
    if pixels.ndim == 3:
        return _convert_to_rgb(pixels, get_code(dataset, "PhotometricInterpretation")), None
    if pixels.dtype.kind == "f":
        return pixels, _find_padding(pixels, dataset, keyword.replace("Data", "Padding"))
    kind = "i" if get_integer(dataset, "PixelRepresentation") == 1 else "u"
    pixels = pixels.view(f"{kind}{pixels.itemsize}")
    # Writers give the padding value either with or without the bits outside BitsStored.
    padding_mask = _find_padding(pixels, dataset, "PixelPadding")
    _extract_stored_bits(pixels, bits_stored, get_integer(dataset, "HighBit"))
    if padding_mask is None:
        padding_mask = _find_padding(pixels, dataset, "PixelPadding")
    return pixels, padding_mask


def _get_transfer_syntax(dataset: Dataset) -> uid.UID:
    syntax = uid.UID(get_code(dataset.file_meta, "TransferSyntaxUID"))
    if not syntax:
        _, is_little_endian = dataset.original_encoding
        return uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
    if syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless, *_JPEG_SYNTAXES):
        name = syntax.name if syntax.name != syntax else "a private TransferSyntaxUID"
        raise ImageDecodeError(
            f"This DICOM file's compression ({name}) is not supported. Export it uncompressed."
        )
    return syntax


def _decode_with_pydicom(dataset: Dataset, keyword: str, syntax: uid.UID) -> np.ndarray:
    """Decode uncompressed or RLE pixels, with defaults for the tags that writers omit."""
    width, height = get_integer(dataset, "Columns"), get_integer(dataset, "Rows")
    interpretation = get_code(dataset, "PhotometricInterpretation")
    is_color = interpretation.startswith(("RGB", "YBR"))
    channel_count = get_integer(dataset, "SamplesPerPixel") or (3 if is_color else 1)
    bits_allocated = get_integer(dataset, "BitsAllocated")
    for tag, is_valid in (
        ("SamplesPerPixel", channel_count in (1, 3)),
        ("BitsAllocated", bits_allocated in (1, 8, 16, 32, 64)),
    ):
        if not is_valid:
            raise ImageDecodeError(
                f"This DICOM file's {tag} is missing or not supported. Export it again."
            )
    bits_per_pixel = channel_count * bits_allocated
    limits.check_decoded_size(width, height, 3 * -(-bits_per_pixel // 8))  # 3 copies
    is_subsampled = interpretation == "YBR_FULL_422" and syntax != uid.RLELossless
    element = dataset.get_item(keyword, keep_deferred=True)
    data = element.value or b""
    expected_bytes = width * height * (2 * bits_allocated if is_subsampled else bits_per_pixel) // 8
    if syntax != uid.RLELossless and len(data) < expected_bytes:
        if len(data) < getattr(element, "length", 0) < 0xFFFFFFFF:  # the maximum means undefined
            raise ImageDecodeError(TRUNCATED_FILE_MESSAGE)
        raise ImageDecodeError(
            f"This DICOM file's PixelData has {len(data)} bytes, but its Rows, Columns, "
            f"SamplesPerPixel and BitsAllocated require {expected_bytes}. Export it again."
        )
    pixels, _ = call_decoder(
        "DICOM RLE" if syntax == uid.RLELossless else "DICOM PixelData",
        get_decoder(syntax).as_array,
        data,
        index=0,
        raw=True,
        rows=height,
        columns=width,
        number_of_frames=1,
        samples_per_pixel=channel_count,
        photometric_interpretation="YBR_FULL_422" if is_subsampled else "RGB",
        planar_configuration=get_integer(dataset, "PlanarConfiguration"),
        bits_allocated=bits_allocated,
        bits_stored=bits_allocated,  # _extract_stored_bits also honors HighBit
        pixel_representation=0,
        pixel_keyword=keyword,
        pixel_vr=element.VR,
    )
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _extract_stored_bits(pixels: np.ndarray, bits_stored: int, high_bit: int) -> None:
    """Drop the unused bits and extend the sign, in place."""
    bits_allocated = 8 * pixels.itemsize
    if not 0 < bits_stored < bits_allocated:
        return
    # Some writers declare a HighBit above the stored bits, and still align the values at bit 0.
    is_shifted = bits_stored <= high_bit < bits_allocated
    if not is_shifted or int(pixels.max()) - int(pixels.min()) < 2**bits_stored:
        high_bit = bits_stored - 1
    pixels <<= bits_allocated - 1 - high_bit
    pixels >>= bits_allocated - bits_stored


def _find_padding(pixels: np.ndarray, dataset: Dataset, keyword_prefix: str) -> np.ndarray | None:
    values = get_numbers(dataset, f"{keyword_prefix}Value")[:1]
    if not values:
        return None
    bounds = np.array(values + get_numbers(dataset, f"{keyword_prefix}RangeLimit")[:1])
    if pixels.dtype.kind != "f":  # the tag's VR may have the wrong signedness
        if np.abs(bounds).max() >= 256**pixels.itemsize:
            return None
        bounds = bounds.astype(np.int64).astype(pixels.dtype)
    mask = pixels >= bounds.min()
    mask &= pixels <= bounds.max()
    if not mask.any() or mask.all():
        return None
    # Anatomy has the neighboring values too, for example where it saturates at the padding value.
    # Such a value does not widen the intensity range, and replacing it would leave black holes.
    low, high = bounds.min().item(), bounds.max().item()
    sample = pixels[::2, ::2]
    return None if (sample == low - 1).any() or (sample == high + 1).any() else mask


def _convert_to_rgb(pixels: np.ndarray, interpretation: str) -> np.ndarray:
    """Honor the header's color space, unless only the other one gives a nearly gray image."""
    is_ycbcr = interpretation.startswith("YBR_FULL")
    if pixels.dtype != np.uint8:
        return pixels[..., 0] if is_ycbcr else pixels
    sample = pixels[::8, ::8].astype(np.float32)
    rgb_chroma = np.abs(np.diff(sample, axis=2)).mean()
    ycbcr_chroma = np.abs(sample[..., 1:] - 128).mean()
    if max(rgb_chroma, ycbcr_chroma) > 4 * min(rgb_chroma, ycbcr_chroma):
        is_ycbcr = bool(ycbcr_chroma < rgb_chroma)
    return cv2.cvtColor(pixels.take([0, 2, 1], axis=2), cv2.COLOR_YCrCb2RGB) if is_ycbcr else pixels
