import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.pixels.encoders import RLELosslessEncoder
from pydicom.tag import Tag

from benchmarks.images import encode_dicom
from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import dicom_display, jpeg
from cxr_demo.io.image import load_image, load_image_with_details
from tests.support.corruption import CORRUPTIONS, assert_decodes_or_reports_error

PIXELS_8 = np.random.default_rng(0).integers(0, 256, (80, 100), np.uint8)
PIXELS_12 = PIXELS_8.astype(np.uint16) * 16
PIXELS_SIGNED = PIXELS_12.astype(np.int16) - 2048
PIXELS_RGB = np.dstack([PIXELS_8] * 3)
PIXELS_YCBCR = np.dstack([PIXELS_8, *[np.full_like(PIXELS_8, 128)] * 2])
SQUARE_ROOT_PIXELS = (np.sqrt(PIXELS_8 / 255) * 4080).round().astype(np.uint16)
SQUARING_TABLE = ((np.arange(4096) / 4080) ** 2 * 255).round().clip(0, 255).astype(np.uint8)
RGB_TAGS = {"SamplesPerPixel": 3, "PlanarConfiguration": 0, "PhotometricInterpretation": "RGB"}
YBR_TAGS = RGB_TAGS | {"PhotometricInterpretation": "YBR_FULL"}


def build_lut_sequence(descriptor, data):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "US", descriptor)
    item.add_new("LUTData", "OW" if isinstance(data, bytes) else "US", data)
    return [item]


def encode_with_raw_tags(pixels, **values):
    """Write text values that pydicom refuses, and delete the tags whose value is None."""
    dataset = pydicom.dcmread(io.BytesIO(encode_dicom(pixels)))
    for keyword, text in values.items():
        tag = Tag(keyword)
        if text is None:
            del dataset[tag]
        else:
            value = (text + " " * (len(text) % 2)).encode()
            vr = pydicom.datadict.dictionary_VR(tag)
            dataset[tag] = RawDataElement(tag, vr, len(value), value, 0, False, True)
    dataset.save_as(stream := io.BytesIO())
    return stream.getvalue()


def encode_16_bit(pixels, syntax=uid.ImplicitVRLittleEndian, **tags):
    """Store `pixels` even where they exceed the default BitsStored of 12."""
    return encode_dicom(np.zeros_like(pixels), syntax, PixelData=pixels.tobytes(), **tags)


def encode_rle():
    dataset = pydicom.dcmread(io.BytesIO(encode_dicom(PIXELS_12)))
    return encode_dicom(PIXELS_12, uid.RLELossless, RLELosslessEncoder.encode(dataset))


def encode_without_file_meta():
    content = encode_dicom(PIXELS_12, uid.ImplicitVRLittleEndian)
    return content[144 + int.from_bytes(content[140:144], "little") :]


def encode_baseline_jpeg(codestream=None, **tags):
    codestream = codestream or imagecodecs.jpeg8_encode(PIXELS_8, 100)
    return encode_dicom(PIXELS_8, uid.JPEGBaseline8Bit, codestream, **tags)


def encode_untransformed_jpeg(samples):
    """Return a JFIF codestream that stores `samples` as they are, whatever their color space."""
    return imagecodecs.jpeg8_encode(
        samples, 100, colorspace="YCbCr", outcolorspace="YCbCr", subsampling="444"
    )


COMPRESSED_VARIANTS = {
    "deflated": lambda: encode_dicom(PIXELS_12, uid.DeflatedExplicitVRLittleEndian),
    "rle": encode_rle,
    "jpeg_8_bit": encode_baseline_jpeg,
    "jpeg_12_bit": lambda: encode_dicom(
        PIXELS_12, uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(PIXELS_12, 100, bitspersample=12)
    ),
    "jpeg_lossless": lambda: encode_dicom(
        PIXELS_12,
        uid.JPEGLosslessSV1,
        imagecodecs.jpeg8_encode(PIXELS_12, lossless=True, bitspersample=12),
    ),
    "jpeg_ls_signed": lambda: encode_dicom(
        PIXELS_SIGNED, uid.JPEGLSLossless, imagecodecs.jpegls_encode(PIXELS_SIGNED.view("u2"))
    ),
    "jpeg_2000_signed": lambda: encode_dicom(
        PIXELS_SIGNED,
        uid.JPEG2000Lossless,
        imagecodecs.jpeg2k_encode(PIXELS_SIGNED, codecformat="j2k"),
    ),
}
VARIANTS = COMPRESSED_VARIANTS | {
    "uncompressed": lambda: encode_dicom(PIXELS_12),
    "no_preamble": lambda: encode_dicom(PIXELS_12)[132:],
    "marker_first": lambda: encode_dicom(PIXELS_12)[128:],
    "no_file_meta": encode_without_file_meta,
    "big_endian": lambda: encode_16_bit(PIXELS_12.byteswap(), uid.ExplicitVRBigEndian),
    "monochrome1": lambda: encode_dicom(4080 - PIXELS_12, PhotometricInterpretation="MONOCHROME1"),
    "inverse": lambda: encode_dicom(4080 - PIXELS_12, PresentationLUTShape="INVERSE"),
    "monochrome1_and_inverse": lambda: encode_dicom(
        4080 - PIXELS_12, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "signed": lambda: encode_dicom(PIXELS_SIGNED),
    "overlay_in_unused_bits": lambda: encode_16_bit(PIXELS_12 | (PIXELS_12[::-1] & 16) << 11),
    "high_bit_15": lambda: encode_16_bit(PIXELS_12 << 4, HighBit=15),
    "wrong_high_bit": lambda: encode_dicom(PIXELS_8.astype(np.uint16), HighBit=15),
    "omitted_tags": lambda: encode_with_raw_tags(
        PIXELS_12, SamplesPerPixel=None, BitsStored=None, HighBit=None, PixelRepresentation=None
    ),
    "malformed_tags": lambda: encode_with_raw_tags(
        PIXELS_12, NumberOfFrames="1A", RescaleSlope="NaN", PixelSpacing="0\\x"
    ),
    "slope_with_decimal_comma": lambda: encode_with_raw_tags(4080 - PIXELS_12, RescaleSlope="-1,0"),
    "rescale_and_two_windows": lambda: encode_dicom(
        PIXELS_12,
        RescaleSlope=2,
        RescaleIntercept=-1000,
        WindowCenter=[3080, 0],
        WindowWidth=[8162, 9],
    ),
    "negative_slope": lambda: encode_dicom(
        4080 - PIXELS_12,
        RescaleSlope=-1,
        RescaleIntercept=4080,
        WindowCenter=2040,
        WindowWidth=4082,
    ),
    "empty_window": lambda: encode_dicom(PIXELS_12, WindowCenter=None, WindowWidth=None),
    "voi_lut": lambda: encode_dicom(
        SQUARE_ROOT_PIXELS, VOILUTSequence=build_lut_sequence([4096, 0, 8], SQUARING_TABLE.tolist())
    ),
    "packed_voi_lut": lambda: encode_dicom(
        SQUARE_ROOT_PIXELS,
        VOILUTSequence=build_lut_sequence([4096, 0, 8], SQUARING_TABLE.tobytes()),
    ),
    "modality_lut": lambda: encode_dicom(
        4080 - PIXELS_12,
        ModalityLUTSequence=build_lut_sequence([4096, 0, 16], list(range(4095, -1, -1))),
    ),
    "rgb": lambda: encode_dicom(PIXELS_8, PixelData=PIXELS_RGB.tobytes(), **RGB_TAGS),
    "ybr": lambda: encode_dicom(PIXELS_8, PixelData=PIXELS_YCBCR.tobytes(), **YBR_TAGS),
    "rgb_jpeg": lambda: encode_baseline_jpeg(encode_untransformed_jpeg(PIXELS_RGB), **RGB_TAGS),
    "ybr_jpeg": lambda: encode_baseline_jpeg(encode_untransformed_jpeg(PIXELS_YCBCR), **YBR_TAGS),
    "ybr_jpeg_declared_as_rgb": lambda: encode_baseline_jpeg(
        encode_untransformed_jpeg(PIXELS_YCBCR), **RGB_TAGS
    ),
}


def compute_max_error(image, expected=PIXELS_8):
    return np.abs(np.asarray(image, float) - expected).max()


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_decode_to_the_same_image(variant):
    decoded = load_image_with_details(VARIANTS[variant]())
    assert compute_max_error(decoded.image) <= 1
    assert (decoded.notes, decoded.original_size, decoded.color_thumbnail) == ((), (100, 80), None)


@pytest.mark.parametrize("function", ["LINEAR", "SIGMOID"])
def test_window_matches_pydicom(function):
    content = encode_dicom(PIXELS_12, WindowCenter=2048, WindowWidth=3000, VOILUTFunction=function)
    expected = pydicom.pixels.apply_voi_lut(PIXELS_12, pydicom.dcmread(io.BytesIO(content)))
    expected = (expected - expected.min()) / np.ptp(expected) * 255
    assert compute_max_error(load_image(content), expected) <= 1


@pytest.mark.parametrize(
    ("center", "width", "cause"),
    [
        ("NaN", "NaN", "window is invalid"),
        ("2047,5", "4096,0", "window is invalid"),
        ("2048", "0", "window is invalid"),
        ("", "4096", "window is invalid"),
        ("128", "256", "window saturates"),
        ("1000", "2000", "window saturates"),
        ("4000", "4000", "window saturates"),
        ("-9000", "10", "window saturates"),
    ],
)
def test_unusable_window_falls_back_to_the_pixel_range(center, width, cause):
    content = encode_with_raw_tags(PIXELS_12, WindowCenter=center, WindowWidth=width)
    decoded = load_image_with_details(content)
    assert compute_max_error(decoded.image) == 0
    assert cause in decoded.notes[0] and "full pixel range" in decoded.notes[0]


@pytest.mark.parametrize("keyword", ["VOILUTSequence", "ModalityLUTSequence"])
@pytest.mark.parametrize(
    "sequence",
    [
        [pydicom.Dataset()],
        build_lut_sequence([4096, 0, 16], list(range(100))),
        build_lut_sequence([4096, 0, 16], b""),
        build_lut_sequence([4096], list(range(4096))),
    ],
    ids=["empty_item", "short", "no_data", "short_descriptor"],
)
def test_invalid_lut_is_ignored_with_a_note(keyword, sequence):
    decoded = load_image_with_details(encode_dicom(PIXELS_12, **{keyword: sequence}))
    assert compute_max_error(decoded.image) == 0
    assert "LUT" in decoded.notes[0]


def test_saturating_lut_falls_back_to_the_window():
    window = {"WindowCenter": 2048, "WindowWidth": 3000}
    sequence = build_lut_sequence([256, 0, 8], list(range(256)))
    decoded = load_image_with_details(encode_dicom(PIXELS_12, VOILUTSequence=sequence, **window))
    assert decoded.image == load_image(encode_dicom(PIXELS_12, **window))
    assert decoded.notes == ("The DICOM VOI LUT saturates the image, so the window was used.",)


@pytest.mark.parametrize(
    ("pixels", "padding", "tags"),
    [
        (PIXELS_12, 65535, {"BitsStored": 16, "HighBit": 15}),
        (PIXELS_12, 65535, {}),
        (PIXELS_12, 65000, {"BitsStored": 16, "PixelPaddingRangeLimit": 60000}),
        (PIXELS_SIGNED, -30000, {"BitsStored": 16}),
        (24080 - PIXELS_12, 0, {"BitsStored": 16, "PhotometricInterpretation": "MONOCHROME1"}),
    ],
)
def test_padding_is_black_and_outside_the_intensity_range(pixels, padding, tags):
    padded, expected = pixels.copy(), PIXELS_8.copy()
    padded[:20, :30], expected[:20, :30] = padding - 9 * ("PixelPaddingRangeLimit" in tags), 0
    content = encode_16_bit(padded, PixelPaddingValue=padding, **tags)
    assert compute_max_error(load_image(content), expected) == 0


def test_anatomy_that_saturates_at_the_padding_value_stays_white():
    pixels = (PIXELS_8.astype(np.uint16) + 50).clip(0, 255)
    content = encode_dicom(pixels, uid.ImplicitVRLittleEndian, PixelPaddingValue=255)
    assert load_image(content) == load_image(pixels)


@pytest.mark.parametrize(
    ("tags", "expected_size"),
    [
        ({"PixelAspectRatio": [2, 1]}, (100, 160)),
        ({"PixelSpacing": [0.1, 0.15]}, (150, 80)),
        ({"ImagerPixelSpacing": [0.2, 0.1]}, (100, 160)),
        ({"PixelAspectRatio": [0, 0]}, (100, 80)),
    ],
)
def test_pixel_aspect_ratio_is_applied(tags, expected_size):
    decoded = load_image_with_details(encode_dicom(PIXELS_12, **tags))
    assert (decoded.image.size, decoded.original_size) == (expected_size, (100, 80))


def test_compressed_frame_overrides_rows_and_columns():
    decoded = load_image_with_details(encode_baseline_jpeg(Rows=100, Columns=80))
    assert compute_max_error(decoded.image) <= 1
    assert "Rows and Columns" in decoded.notes[0]


def encode_oversized_frame():
    codestream = imagecodecs.jpeg8_encode(PIXELS_8)
    return encode_baseline_jpeg(codestream.replace(b"\x08\0\x50\0\x64", b"\x08\xf0\0\xf0\0"))


@pytest.mark.parametrize(
    ("create_file", "cause"),
    [
        (lambda: encode_dicom(PIXELS_12)[:5000], "cut off or damaged"),
        (lambda: encode_baseline_jpeg()[:5000], "cut off"),
        (lambda: encode_baseline_jpeg(imagecodecs.jpeg8_encode(PIXELS_8)[:3000]), "cut off"),
        (lambda: encode_dicom(PIXELS_12, NumberOfFrames=2), "several frames"),
        (lambda: encode_dicom(PIXELS_12, Rows=9000, Columns=9000), "64 megapixels"),
        (encode_oversized_frame, "64 megapixels"),
        (lambda: encode_dicom(PIXELS_12, Rows=90), "16000 bytes, but its Rows.* require 18000"),
        (lambda: encode_dicom(PIXELS_12, Rows=None), "holds no image"),
        (lambda: encode_dicom(PIXELS_12, BitsAllocated=12), "BitsAllocated"),
        (lambda: encode_dicom(PIXELS_12, uid.MPEG2MPML, b"video"), "compression .MPEG2"),
        (
            lambda: encode_dicom(np.zeros((8100, 8100), "u2"), uid.DeflatedExplicitVRLittleEndian),
            "100 MB",
        ),
    ],
)
def test_error_names_the_cause(create_file, cause):
    with pytest.raises(ImageDecodeError, match=cause):
        load_image(create_file())


@pytest.mark.parametrize("variant", [*COMPRESSED_VARIANTS, "uncompressed", "voi_lut", "rgb_jpeg"])
@settings(max_examples=20)
@given(corruption=CORRUPTIONS)
def test_corrupted_file_decodes_or_reports_an_error(variant, corruption):
    assert_decodes_or_reports_error(VARIANTS[variant](), corruption)


@pytest.mark.parametrize(
    ("module", "name"), [(jpeg, "_read_jpeg_header"), (dicom_display, "_build_window")]
)
def test_bug_in_the_package_is_not_reported_as_a_bad_file(module, name, monkeypatch):
    monkeypatch.delattr(module, name)
    with pytest.raises(NameError):
        assert_decodes_or_reports_error(encode_baseline_jpeg(), (1, []))
