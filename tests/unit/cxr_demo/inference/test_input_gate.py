from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from cxr_demo import labels
from cxr_demo.inference.input_gate import REJECTION_MESSAGES, classify_input, correct_orientation
from cxr_demo.models.config import GateConfig
from cxr_demo.results import Orientation
from train.transforms.spatial import apply_orientation

CONFIG = GateConfig(rejection_classes=list(labels.REJECTION_CLASSES))


def make_output(probabilities, lung_logit=1.0):
    gate_logits = np.log([probabilities.get(index, 1e-6) for index in range(13)])
    return SimpleNamespace(gate_logits=gate_logits, lung_logits=np.full((1, 4, 4), lung_logit))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (make_output({0: 0.8, 8: 0.2}), Orientation()),
        (make_output({5: 0.9}), Orientation(1, inverted=True)),
        (make_output({0: 0.1, 10: 0.9}), labels.SINGLE_LUNG),
        (make_output({0: 0.6, 8: 0.1, 11: 0.3}), labels.TRUNCATED_LUNGS),
        (make_output({0: 1.0}, lung_logit=-1.0), labels.OUT_OF_DISTRIBUTION),
    ],
)
def test_classify_input(output, expected):
    assert classify_input(output, CONFIG) == expected


def test_untrained_gate_accepts_every_image():
    assert classify_input(make_output({8: 1.0}), GateConfig(is_trained=False)) == Orientation()


def test_each_rejection_class_has_its_own_message():
    assert len({REJECTION_MESSAGES[name] for name in labels.REJECTION_CLASSES}) == 5


@pytest.mark.parametrize("index", range(labels.ORIENTATION_COUNT))
def test_correction_inverts_the_orientation_that_training_labels(index):
    pixels = np.arange(0, 255, 16, dtype=np.uint8).reshape(4, 4)
    orientation = Orientation.from_index(index)
    reoriented = apply_orientation(torch.tensor(pixels[None]) / 255, orientation)
    image = Image.fromarray((reoriented[0] * 255).round().byte().numpy())
    assert np.array_equal(image, pixels) == (index == labels.UPRIGHT_INDEX)
    assert np.array_equal(correct_orientation(image, orientation), pixels)
