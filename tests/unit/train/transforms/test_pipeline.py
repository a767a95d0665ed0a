from dataclasses import replace

import pytest
import torch

from cxr_demo import labels
from tests.support.models import (
    TINY_CONFIG,
    make_batch,
    make_lung_mask,
    make_model_config,
    make_sample,
)
from train.randomness import seed_everything
from train.sample import IGNORE_INDEX, LungEdit
from train.transforms.pipeline import BatchTransform

MODEL_CONFIG = make_model_config("unet")


def transform_sample(progress=1.0, transform_options=None, **fields):
    seed_everything(0)
    transform = BatchTransform(
        replace(TINY_CONFIG, spatial=None, intensity=None),
        MODEL_CONFIG,
        lambda images: make_lung_mask().expand_as(images),
        **transform_options or {},
    )
    return transform(make_batch(make_sample(**fields)), progress)


@pytest.mark.parametrize(
    ("edit", "rejection_class"),
    [
        (LungEdit.SINGLE_LUNG, labels.SINGLE_LUNG),
        (LungEdit.TRUNCATED_LUNGS, labels.TRUNCATED_LUNGS),
        (LungEdit.BLANKED_LUNGS, labels.BLANKED_LUNGS),
        (LungEdit.TIGHT_CROP, None),
        (LungEdit.OPAQUE_LUNG, None),
    ],
)
def test_gate_edit_sets_the_gate_label_and_removes_the_class_label(edit, rejection_class):
    batch = transform_sample(lung_edit=edit, has_lung_mask=False)
    expected = MODEL_CONFIG.gate.get_class_index(rejection_class) if rejection_class else 0
    assert (batch.gate_label.item(), batch.label.item()) == (expected, IGNORE_INDEX)
    assert not torch.equal(batch.image, transform_sample().image)


def test_synthetic_lesion_relabels_the_image_as_other():
    batch = transform_sample(lung_edit=LungEdit.LESIONS)
    assert MODEL_CONFIG.classes[batch.label.item()] == "other"
    assert batch.lesion_mask.max() > 0.5
    assert (batch.finding_labels == IGNORE_INDEX).all()


def test_reoriented_sample_is_rotated_and_trains_only_the_gate():
    batch = transform_sample(gate_label=5, orientation_index=5)
    assert torch.equal(batch.image, 1 - transform_sample().image.rot90(1, (2, 3)))
    assert (batch.label.item(), batch.has_lung_mask.item()) == (IGNORE_INDEX, False)


def test_edits_wait_until_a_new_segmenter_has_warmed_up():
    options = {"has_trained_segmenter": False}
    assert transform_sample(0.05, options, lung_edit=LungEdit.SINGLE_LUNG).gate_label.item() == 0


@pytest.mark.parametrize("distills_masks", [False, True])
def test_predicted_mask_is_a_target_only_when_distilling(distills_masks):
    options = {"distills_masks": distills_masks}
    batch = transform_sample(1, options, has_lung_mask=False, lung_edit=LungEdit.LESIONS)
    assert batch.has_lung_mask.item() == distills_masks
