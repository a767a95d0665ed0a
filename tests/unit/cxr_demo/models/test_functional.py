import numpy as np
import pytest
import torch

from cxr_demo.models.functional import compute_dice, compute_lung_roi, crop_roi, standardize


def make_box_mask():
    mask = torch.zeros(1, 1, 100, 100)
    mask[..., 10:50, 60:90] = 1
    return mask


def test_lung_roi_is_centered_on_the_mask_and_slightly_larger():
    center_x, center_y, half_width, half_height = compute_lung_roi(make_box_mask())[0].tolist()
    assert (center_x, center_y) == pytest.approx((0.5, -0.4), abs=0.01)
    assert 0.3 < half_width < 0.4
    assert 0.4 < half_height < 0.6


def test_lung_roi_of_an_empty_mask_is_the_whole_image():
    roi = compute_lung_roi(torch.zeros(1, 1, 56, 56))[0]
    assert roi[:2].abs().max() < 1e-3
    assert roi[2:].min() >= 1


def test_crop_roi_resamples_exactly_the_roi():
    mask = make_box_mask()
    assert crop_roi(mask, torch.tensor([[0.5, -0.4, 0.3, 0.4]]), 10).min() == 1
    assert crop_roi(mask, torch.tensor([[-0.4, 0.5, 0.3, 0.4]]), 10).max() == 0


def test_standardize_uses_only_weighted_pixels():
    mask, images = make_box_mask(), torch.rand(1, 1, 100, 100)
    values = standardize(images + 50 * (1 - mask), mask)[mask > 0]
    assert (values.mean().item(), values.std().item()) == pytest.approx((0, 1), abs=0.01)


@pytest.mark.parametrize("convert", [np.array, torch.tensor])
def test_dice_of_arrays_and_tensors(convert):
    predicted, target = convert([[True, True, False]]), convert([[True, False, False]])
    assert float(compute_dice(predicted, target)) == pytest.approx(2 / 3)
