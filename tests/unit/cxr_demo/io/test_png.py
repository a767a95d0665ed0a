import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io.image import load_image
from cxr_demo.io.png import load_png

HEADER_BYTES, END_BYTES = 33, 12


def encode_png(shape=(300, 400), dtype=np.uint8, **options):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    Image.fromarray(pixels).save(stream := io.BytesIO(), "PNG", **options)
    return stream.getvalue()


def encode_chunk(chunk_type, data):
    checksum = zlib.crc32(chunk_type + data)
    return struct.pack(">I4s", len(data), chunk_type) + data + struct.pack(">I", checksum)


def create_rotation_exif():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return exif


@pytest.mark.parametrize(
    "data",
    [
        encode_png(),
        encode_png(dtype=np.uint16),
        encode_png((300, 400, 3)),
        encode_png((300, 400, 4)),
        encode_png(transparency=7),
        encode_png(exif=create_rotation_exif()),
        encode_png() + b"trailing bytes",
    ],
    ids=["gray", "16-bit", "rgb", "rgba", "transparency", "exif", "trailing"],
)
def test_common_variants_bypass_pillow_and_give_its_pixels(data):
    image = Image.open(stream := io.BytesIO(data))
    assert load_png(image, stream) is not image
    assert np.array_equal(load_image(data), load_image(Image.open(io.BytesIO(data))))


def test_exif_orientation_after_the_pixels_is_applied():
    data = encode_png()
    chunk = encode_chunk(b"eXIf", create_rotation_exif().tobytes().removeprefix(b"Exif\0\0"))
    assert load_image(data[:-END_BYTES] + chunk + data[-END_BYTES:]).size == (300, 400)


def test_missing_end_chunk_and_malformed_metadata_do_not_change_the_pixels():
    data = encode_png()
    malformed = data[:HEADER_BYTES] + encode_chunk(b"tEXt", b"\0") + data[HEADER_BYTES:]
    for variant in (data[:-END_BYTES], malformed):
        assert np.array_equal(load_image(variant), load_image(data))


def test_damaged_pixel_data_is_an_error():
    data = bytearray(encode_png())
    data[5000] ^= 0xFF
    with pytest.raises(ImageDecodeError, match="PNG decoder cannot read"):
        load_image(data)


def test_second_header_cannot_hide_a_size_above_the_limit():
    data = encode_png()
    large_header = encode_chunk(b"IHDR", struct.pack(">II5B", 60_000, 60_000, 8, 0, 0, 0, 0))
    with pytest.raises(ImageDecodeError):
        load_image(data[:8] + large_header + data[8:])
