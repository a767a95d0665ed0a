import io
import os
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps, PngImagePlugin
from PIL.TiffImagePlugin import AppendingTiffWriter

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import raster
from cxr_demo.io.image import decode_image, load_image, load_image_with_details
from tests.support.corruption import CORRUPTIONS, assert_decodes_or_reports_error
from tests.support.helpers import ROOT, encode_image

PIXELS = np.random.default_rng(0).integers(0, 256, (80, 100), np.uint8)
PIXELS_12 = PIXELS.astype(np.uint16) * 16
IMAGE = Image.fromarray(PIXELS)


def encode_rotated(image, image_format, **options):
    """Store `image` on its side, with the EXIF orientation that restores it."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return encode_image(image.rotate(90, expand=True), image_format, exif=exif, **options)


def encode_tiff_with_preview():
    stream = io.BytesIO()
    with AppendingTiffWriter(stream) as writer:
        IMAGE.save(writer, "TIFF")
        writer.newFrame()
        IMAGE.reduce(4).save(writer, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: 1})
        writer.newFrame()
        return stream.getvalue()


def encode_png_with_text(byte_count):
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Comment", "x" * byte_count, zip=True)
    return encode_image(IMAGE, pnginfo=metadata)


def encode_png_header(width, height, bit_depth=8, color_type=0):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, bit_depth, color_type, 0, 0, 0)
    header = struct.pack(">I", 13) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return b"\x89PNG\r\n\x1a\n" + header + b"\0\0\0\0IDAT"


def encode_two_frames(image_format):
    return encode_image(IMAGE, image_format, save_all=True, append_images=[ImageOps.invert(IMAGE)])


LOSSLESS_VARIANTS = {
    "rgb": lambda: encode_image(IMAGE.convert("RGB")),
    "rgba": lambda: encode_image(IMAGE.convert("RGBA")),
    "gray_and_alpha": lambda: encode_image(IMAGE.convert("LA")),
    "palette": lambda: encode_image(IMAGE.convert("P")),
    "png_with_long_text": lambda: encode_png_with_text(2**21),
    "gif": lambda: encode_image(IMAGE, "GIF"),
    "bmp": lambda: encode_image(IMAGE, "BMP"),
    "webp": lambda: encode_image(IMAGE, "WEBP", lossless=True),
    "avif": lambda: encode_image(IMAGE, "AVIF", quality=100, speed=10),
    "jpeg_2000": lambda: encode_image(IMAGE, "JPEG2000"),
    "jpeg_2000_codestream": lambda: imagecodecs.jpeg2k_encode(PIXELS_12, codecformat="j2k"),
    "jpeg_12_bit": lambda: imagecodecs.jpeg8_encode(PIXELS_12, 100, bitspersample=12),
    "jpeg_ls": lambda: imagecodecs.jpegls_encode(PIXELS),
    "pgm": lambda: encode_image(IMAGE, "PPM"),
    "pgm_12_bit": lambda: b"P5 100 80 4095\n" + PIXELS_12.astype(">u2").tobytes(),
    "pgm_ascii": lambda: b"P2 100 80 255\n" + " ".join(map(str, PIXELS.flat)).encode(),
    "cmyk": lambda: encode_image(IMAGE.convert("CMYK"), "TIFF"),
    "tiff_with_preview": encode_tiff_with_preview,
    "png_12_bit": lambda: encode_image(Image.fromarray(PIXELS_12)),
    "tiff_big_endian": lambda: encode_image(Image.fromarray(PIXELS_12.astype(">u2")), "TIFF"),
    "png_12_bit_rgb": lambda: imagecodecs.png_encode(np.dstack([PIXELS_12] * 3)),
    "tiff_float": lambda: encode_image(Image.fromarray(PIXELS.astype(np.float32) / 255), "TIFF"),
    "rotated_png": lambda: encode_rotated(IMAGE, "PNG"),
    "rotated_tiff": lambda: encode_rotated(IMAGE, "TIFF"),
    "rotated_webp": lambda: encode_rotated(IMAGE, "WEBP", lossless=True),
    "open_file": lambda: io.BytesIO(encode_image(IMAGE)),
    "pil_image": lambda: IMAGE.convert("RGB"),
    "array": lambda: PIXELS,
    "float_array_channels_first": lambda: PIXELS[None] / 255 - 0.5,
}


@pytest.mark.parametrize("variant", LOSSLESS_VARIANTS)
def test_lossless_variants_decode_to_the_same_pixels(variant):
    decoded = load_image_with_details(LOSSLESS_VARIANTS[variant]())
    assert np.array_equal(decoded.image, PIXELS)
    assert (decoded.original_size, decoded.color_thumbnail) == ((100, 80), None)
    assert decoded.image.info == {}


@pytest.mark.parametrize("image_format", ["JPEG", "MPO"])
def test_large_phone_jpeg_is_rotated_and_downsampled(image_format):
    gradient = Image.linear_gradient("L")
    options = {"save_all": True, "append_images": [IMAGE]} if image_format == "MPO" else {}
    content = encode_rotated(gradient.resize((1600, 3400)), image_format, **options)
    decoded = load_image_with_details(content)
    assert (decoded.image.size, decoded.original_size) == ((400, 850), (1600, 3400))
    assert np.abs(np.asarray(decoded.image.resize(gradient.size), int) - gradient).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encode_image(ImageOps.colorize(IMAGE, "navy", "white"), exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    decoded = load_image_with_details(content)
    assert decoded.image == load_image(expected)
    assert decoded.original_size == expected.size
    assert np.array_equal(decoded.color_thumbnail, expected)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif",
    [
        b"Exif\0\0not a TIFF header",
        b"Exif\0\0II*\0\xff\xff\xff\x7f",
        b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x02\0\x02\0\0\x006\0\0\0\0\0\0\0",
    ],
    ids=["no_header", "bad_offset", "text_orientation"],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_malformed_exif_is_ignored(image_format, exif):
    expected = load_image(encode_image(IMAGE, image_format))
    assert load_image(encode_image(IMAGE, image_format, exif=exif)) == expected


def test_rotated_heic_is_upright():
    # The fixture is this ramp, stored on its side. No dependency can write HEIC.
    ramp = np.add.outer(np.arange(96), np.arange(64)) * 255 / 158
    assert np.abs(load_image(ROOT / "tests/fixtures/ramp.heic") - ramp).mean() < 2


def test_format_is_detected_from_the_content(tmp_path):
    path = tmp_path / "胸部 снимок.dcm"
    path.write_bytes(encode_image(IMAGE))
    assert np.array_equal(load_image(path), PIXELS)


def test_outliers_and_nan_do_not_reduce_the_contrast():
    values = PIXELS.astype(np.float32)
    values[1:4, 1:4], values[-1, -1] = 1e6, np.nan
    assert np.asarray(load_image(values)).std() > 0.5 * PIXELS.std()


def test_downsampling_averages_partial_blocks():
    values = np.random.default_rng(0).uniform(0, 255, (2300, 70)).astype(np.float32)
    expected = load_image(np.tile(Image.fromarray(values).reduce(3), (1, 3)))
    assert np.abs(np.tile(load_image(values), (1, 3)).astype(int) - expected).mean() < 0.5


def test_decode_image_accepts_a_blank_mask():
    assert decode_image(np.zeros((64, 64))).getextrema() == (0, 0)


@pytest.mark.parametrize(
    ("create_source", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"a letter", "not an image"),
        (lambda: encode_image(IMAGE, "PDF"), "PDF"),
        (lambda: encode_image(IMAGE)[:4000], "cut off"),
        (lambda: encode_image(IMAGE, "JPEG")[:2000], "cut off"),
        (lambda: LOSSLESS_VARIANTS["pgm_12_bit"]()[:4000], "cut off"),
        (lambda: imagecodecs.tiff_encode(PIXELS.astype(np.complex64)), "variant of TIFF"),
        (lambda: encode_png_with_text(2**24 + 99), "text or color profile exceeds .* 16 MB"),
        (lambda: encode_image(Image.new("L", (300, 300), 90)), "blank"),
        (lambda: encode_image(IMAGE.resize((40, 40))), "too small"),
        (lambda: encode_two_frames("GIF"), "several frames"),
        (lambda: encode_two_frames("TIFF"), "several frames"),
        (lambda: encode_png_header(8001, 8000), "64 megapixels"),
        (lambda: encode_png_header(60000, 60000), "64 megapixels"),
        (lambda: encode_png_header(8000, 8000, bit_depth=16, color_type=6), "48 megapixels"),
        (lambda: bytes(100 * 2**20 + 1), "100 MB"),
        (lambda: "missing.png", "No such file"),
        (lambda: os.devnull, "not a file"),
        (lambda: np.zeros(5), "must hold numbers"),
        (lambda: np.full((64, 64), np.nan), "NaN"),
        (lambda: io.StringIO("text"), "binary mode"),
        (lambda: None, "must be a path"),
    ],
)
def test_error_names_the_cause(create_source, cause):
    with pytest.raises(ImageDecodeError, match=cause):
        load_image(create_source())


@given(st.integers(0, 100), st.integers(120, 256), st.sampled_from([1, 4, 16, 257]))
def test_bit_depth_does_not_change_the_pixels(low, high, scale):
    height = 1601 if low % 2 else 90
    pixels = np.random.default_rng(low).integers(low, high, (height, 70), np.uint8)
    scaled_image = Image.fromarray(pixels.astype(np.uint16) * scale)
    assert load_image(encode_image(scaled_image, "TIFF")) == load_image(Image.fromarray(pixels))


@pytest.mark.parametrize(
    "variant",
    [
        "rgba",
        "gif",
        "bmp",
        "webp",
        "avif",
        "jpeg_2000",
        "jpeg_12_bit",
        "pgm_12_bit",
        "rotated_tiff",
    ],
)
@pytest.mark.filterwarnings("ignore:::PIL.*")
@settings(max_examples=20)
@given(corruption=CORRUPTIONS)
def test_corrupted_file_decodes_or_reports_an_error(variant, corruption):
    assert_decodes_or_reports_error(LOSSLESS_VARIANTS[variant](), corruption)


def test_bug_in_the_package_is_not_reported_as_a_bad_file(monkeypatch):
    monkeypatch.delattr(raster, "_convert_to_gray")
    with pytest.raises(NameError):
        assert_decodes_or_reports_error(encode_image(IMAGE), (1, []))
