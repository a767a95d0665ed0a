from dataclasses import fields

import pytest
import torch

from cxr_demo.models.functional import compute_dice
from tests.support.models import make_lung_mask
from train.config import SpatialConfig
from train.transforms.spatial import RandomWarp

PARAMETERS = [f.name for f in fields(SpatialConfig) if f.name != "gray_padding_probability"]


@pytest.mark.parametrize("parameter", PARAMETERS)
def test_each_warp_moves_the_image_and_its_masks_together(parameter):
    torch.manual_seed(0)
    disabled = {field.name: 0.0 for field in fields(SpatialConfig)}
    mask = make_lung_mask().repeat(16, 1, 1, 1)
    mask[..., 30:, :32] = 0  # asymmetric, so that a flip is visible
    image, *warped_masks = RandomWarp(SpatialConfig(**disabled | {parameter: 0.3}))(
        mask, mask, mask
    )
    assert compute_dice(image > 0.5, mask > 0.5).min() < 0.95
    for warped_mask in warped_masks:
        assert compute_dice(image > 0.5, warped_mask > 0.5).min() > 0.97
