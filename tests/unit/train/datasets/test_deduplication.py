import numpy as np
from PIL import ImageOps

from tests.support.datasets import make_noise_image
from train.datasets.deduplication import compute_fingerprint, find_duplicate_pairs


def test_resized_and_padded_copies_match_between_blocks():
    images = [make_noise_image(seed).resize((384, 384)) for seed in range(5)]
    images += [images[1].resize((300, 200)), ImageOps.expand(images[3], 96)]
    fingerprints = np.stack([compute_fingerprint(image) for image in images])
    assert list(find_duplicate_pairs(fingerprints, block_size=2)) == [(1, 5), (3, 6)]


def test_image_similar_to_two_others_links_both():
    angles = np.radians([0, 20, 10])  # cos(10°) exceeds the threshold, and cos(20°) does not.
    fingerprints = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert list(find_duplicate_pairs(fingerprints)) == [(0, 2), (1, 2)]
