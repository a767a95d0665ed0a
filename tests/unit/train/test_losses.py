import math
from dataclasses import replace

import pytest
import torch

from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.models.outputs import StageOutput
from tests.support.models import make_batch, make_lung_mask, make_sample
from train import losses
from train.config import LossConfig, TrainingConfig
from train.sample import IGNORE_INDEX

CLASSES = list(DEFAULT_CLASSES)
COVID, PNEUMONIA, OTHER, NORMAL = range(4)
PLAIN_CONFIG = TrainingConfig(logit_adjustment=0, loss=LossConfig(label_smoothing=0))


def compute_factored_gradient(sample, config=PLAIN_CONFIG):
    logits = torch.zeros(1, 4, requires_grad=True)
    losses.compute_factored_loss(logits, make_batch(sample), CLASSES, config).backward()
    return logits.grad[0]


def test_factored_loss_is_the_sum_of_its_two_cross_entropies():
    logits = torch.tensor([[0.4, 0.2, 0.2, 0.2]]).log()
    batch = make_batch(make_sample(label=COVID))
    loss = losses.compute_factored_loss(logits, batch, CLASSES, PLAIN_CONFIG)
    assert loss.item() == pytest.approx(-math.log(0.8) - 0.6 * math.log(0.5))


def test_normal_image_moves_false_alarms_from_covid_to_other():
    gradient = compute_factored_gradient(make_sample(label=NORMAL))
    assert gradient[NORMAL] < 0
    assert gradient[OTHER] < gradient[COVID]


def test_logit_adjustment_discounts_a_label_that_the_source_predicts():
    config = replace(PLAIN_CONFIG, logit_adjustment=1)
    predictable, unexpected = (
        compute_factored_gradient(make_sample(label=COVID, source_prior=torch.eye(4)[i]), config)
        for i in (COVID, NORMAL)
    )
    assert abs(predictable[COVID]) < 0.1 * abs(unexpected[COVID])


def test_unlabelled_sample_has_no_class_gradient():
    assert not compute_factored_gradient(make_sample(label=IGNORE_INDEX)).any()


def test_findings_loss_weights_positives_and_ignores_unknown_labels():
    logits = torch.zeros(1, 3, requires_grad=True)
    losses.compute_findings_loss(logits, torch.tensor([[1, 0, IGNORE_INDEX]]), 4).backward()
    assert logits.grad[0].tolist() == [-1, 0.25, 0]


def test_segmentation_loss_ignores_samples_without_a_mask():
    masks = torch.stack([make_lung_mask()] * 2)
    logits = (masks * 40 - 20) * torch.tensor([1, -1]).view(2, 1, 1, 1)
    assert losses.compute_segmentation_loss(logits, masks, torch.tensor([True, False])) < 1e-3
    assert losses.compute_segmentation_loss(logits, masks, torch.tensor([False, True])) > 10


def test_opacity_target_is_cropped_to_the_roi():
    lesion_mask = torch.zeros(1, 64, 64, dtype=torch.uint8)
    lesion_mask[..., :32] = 255
    batch = make_batch(make_sample(lesion_mask=lesion_mask))

    def compute_loss(center_x):
        output = StageOutput(
            logits=None,
            cam_features=None,
            opacity_logits=torch.full((1, 1, 8, 8), 10.0),
            roi=torch.tensor([[center_x, 0, 0.4, 0.4]]),
        )
        return losses.compute_opacity_loss(output, batch, positive_weight=1).item()

    assert (compute_loss(-0.5), compute_loss(0.5)) == pytest.approx((0, 10), abs=0.01)
