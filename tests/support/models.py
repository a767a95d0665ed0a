"""Tiny models, batches and masks for unit tests."""

from dataclasses import replace
from pathlib import Path

import torch

from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.models.factory import build_network
from train.config import TrainingConfig
from train.engine.initialization import build_model_config
from train.export.weights import convert_to_saved_model
from train.sample import Sample, collate_samples

SIZE = 64
TINY_CONFIG = TrainingConfig(
    encoder="test_resnet", input_size=SIZE, pretrained=False, decoder_channels=((8, 8, 8), (8, 8))
)


def make_model_config(name="wnet", classes=DEFAULT_CLASSES, findings=(), **overrides):
    config = replace(TINY_CONFIG, **overrides)
    return build_model_config(name, config, list(classes), list(findings), SIZE)


def make_network(model_config, seed=0):
    torch.manual_seed(seed)
    return build_network(model_config).eval()


def make_saved_model(model_config, directory=Path("unsaved"), seed=0):
    return convert_to_saved_model(make_network(model_config, seed), model_config, directory)


def make_lung_mask(size=SIZE):
    """Return (1, size, size): two rectangles, at 1/8 to 7/8 of the width and 1/4 to 3/4 down."""
    mask, unit = torch.zeros(1, size, size), size // 16
    mask[:, 4 * unit : 12 * unit, 2 * unit : 7 * unit] = 1
    mask[:, 4 * unit : 12 * unit, 9 * unit : 14 * unit] = 1
    return mask


def make_sample(**fields):
    """Return a normal sample with dark lungs on a bright, slightly noisy background."""
    lung_mask = make_lung_mask()
    noise = torch.rand(lung_mask.shape, generator=torch.Generator().manual_seed(0))
    defaults = {
        "image": (200 - 140 * lung_mask + 20 * noise).byte(),
        "lung_mask": (255 * lung_mask).byte(),
        "lesion_mask": torch.zeros_like(lung_mask).byte(),
        "text_mask": torch.zeros_like(lung_mask).byte(),
        "finding_labels": torch.zeros(2, dtype=torch.long),
        "source_prior": torch.full((4,), 0.25),
        "label": DEFAULT_CLASSES.index("normal"),
        "has_lung_mask": True,
        "has_lesion_mask": True,
    }
    return Sample(**defaults | fields)


def make_batch(*samples):
    return collate_samples(samples).to(torch.device("cpu"))
