"""Find near-duplicate images: copies that were resized, recompressed or changed in contrast."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from cxr_demo.transforms import preprocess_image

MIN_DUPLICATE_CORRELATION = 0.97
_PREPROCESSED_SIZE = 96
_FINGERPRINT_SIZE = 24


def compute_fingerprint(image: Image.Image) -> np.ndarray:
    """Return a float32 unit vector of shape (400,) for a decoded grayscale image.

    It is a band-pass filtered thumbnail, because all chests correlate at the lowest frequencies.
    """
    pixels, _ = preprocess_image(image, _PREPROCESSED_SIZE)
    bilinear = Image.Resampling.BILINEAR
    thumbnail = Image.fromarray(pixels.astype(np.float32)).resize(
        (_FINGERPRINT_SIZE,) * 2, bilinear
    )
    low_pass = thumbnail.resize((_FINGERPRINT_SIZE // 2,) * 2, bilinear).resize(thumbnail.size)
    band_pass = (np.asarray(thumbnail) - np.asarray(low_pass))[2:-2, 2:-2].flatten()
    return band_pass / (np.linalg.norm(band_pass) + 1e-6)


def find_duplicate_pairs(
    fingerprints: np.ndarray, block_size: int = 512
) -> Iterator[tuple[int, int]]:
    """Yield index pairs (earlier, later) that connect each set of near-duplicates.

    Args:
        fingerprints: Unit vectors of shape (image_count, dimension).
        block_size: Rows of the correlation matrix that are in memory at once.
    """
    components = DisjointSet(range(len(fingerprints)))
    for start in range(0, len(fingerprints), block_size):
        stop = start + block_size
        correlations = fingerprints[start:stop] @ fingerprints[:stop].T
        is_duplicate = np.tril(correlations > MIN_DUPLICATE_CORRELATION, start - 1)
        for offset, earlier_index in np.argwhere(is_duplicate).tolist():
            if components.merge(earlier_index, start + offset):
                yield earlier_index, start + offset
