"""Random corruption of encoded files, for the decoder's property tests."""

from hypothesis import strategies as st

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io.image import load_image

CORRUPTIONS = st.tuples(
    st.floats(0, 1), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=6)
)


def assert_decodes_or_reports_error(content, corruption):
    """Overwrite some bytes, or else truncate. Any exception but `ImageDecodeError` fails."""
    length_fraction, replacements = corruption
    corrupted = bytearray(
        content if replacements else content[: int(length_fraction * len(content))]
    )
    for position, byte in replacements:
        corrupted[int(position**4 * (len(content) - 1))] = byte  # mostly in the header
    try:
        image = load_image(corrupted)
    except ImageDecodeError as error:
        assert str(error).endswith(".")
    else:
        assert image.mode == "L"
