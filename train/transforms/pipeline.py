"""Augment a batch on the training device, and complete its targets."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from cxr_demo import labels
from cxr_demo.labels import UPRIGHT_INDEX
from cxr_demo.models.config import ModelConfig
from cxr_demo.results import Orientation

from ..config import TrainingConfig
from ..sample import IGNORE_INDEX, LESION_LABEL, Batch, LungEdit
from . import lung_edits
from .intensity import augment_intensity
from .spatial import RandomWarp, apply_orientation
from .synthetic_lesions import synthesize_lesions

# Each edit's function, and its rejection class, or None if the gate accepts the result.
_GATE_EDITS = {
    LungEdit.SINGLE_LUNG: (lung_edits.crop_single_lung, labels.SINGLE_LUNG),
    LungEdit.TRUNCATED_LUNGS: (lung_edits.truncate_lungs, labels.TRUNCATED_LUNGS),
    LungEdit.BLANKED_LUNGS: (lung_edits.blank_lungs, labels.BLANKED_LUNGS),
    LungEdit.TIGHT_CROP: (lung_edits.crop_tightly, None),
    LungEdit.OPAQUE_LUNG: (lung_edits.opacify_lung, None),
}
_MIN_LUNG_AREA_FRACTION = 0.05  # an image with a smaller predicted mask is not edited


@dataclass(frozen=True)
class BatchTransform:
    """Applies, in order: the warp, lung edits, intensity transforms and the orientation.

    Args:
        segment_lungs: Maps (B, 1, S, S) images to lung probabilities of the same shape.
        distills_masks: Whether `segment_lungs` supplies the target where a row has no lung mask.
        has_trained_segmenter: Whether `segment_lungs` is accurate from the first step.
    """

    config: TrainingConfig
    model_config: ModelConfig
    segment_lungs: Callable[[Tensor], Tensor]
    distills_masks: bool = False
    has_trained_segmenter: bool = True

    def __call__(self, batch: Batch, progress: float) -> Batch:
        """Transform a float `batch` in place. `progress` is the run's completed fraction."""
        config = self.config
        for index in _find_indices(batch.gate_label != UPRIGHT_INDEX):
            batch.remove_labels(index)
        with batch.image.device:  # random tensors are created on the batch's device
            if config.spatial:
                batch.image, batch.lung_mask, batch.lesion_mask = RandomWarp(config.spatial)(
                    batch.image, batch.lung_mask, batch.lesion_mask
                )
            if not self.has_trained_segmenter and progress < config.mask_warmup_fraction:
                batch.lung_edit[:] = LungEdit.NONE
            self._predict_missing_masks(batch)
            for index in _find_indices(batch.lung_edit != LungEdit.NONE):
                self._edit_lungs(batch, index)
            if config.intensity:
                batch.image = augment_intensity(batch.image, batch.text_mask, config.intensity)
        for index in _find_indices(batch.orientation_index != UPRIGHT_INDEX):
            orientation = Orientation.from_index(int(batch.orientation_index[index]))
            batch.image[index] = apply_orientation(batch.image[index], orientation)
        return batch

    def _predict_missing_masks(self, batch: Batch) -> None:
        is_target = (batch.gate_label == UPRIGHT_INDEX) & self.distills_masks
        is_missing = (is_target | (batch.lung_edit != LungEdit.NONE)) & ~batch.has_lung_mask
        if is_missing.any():
            batch.lung_mask[is_missing] = self.segment_lungs(batch.image[is_missing])
        batch.has_lung_mask |= is_target

    def _edit_lungs(self, batch: Batch, index: int) -> None:
        edit = LungEdit(int(batch.lung_edit[index]))
        image, lung_mask = batch.image[index], batch.lung_mask[index]
        if (lung_mask > 0.5).float().mean() < _MIN_LUNG_AREA_FRACTION:
            return
        if edit == LungEdit.LESIONS:
            images, lesion_masks = synthesize_lesions(image[None], lung_mask[None])
            if lesion_masks.max() > 0.5:
                batch.image[index], batch.lesion_mask[index] = images[0], lesion_masks[0]
                batch.label[index] = self.model_config.classes.index(LESION_LABEL)
                batch.finding_labels[index] = IGNORE_INDEX
            return
        edit_image, rejection_class = _GATE_EDITS[edit]
        batch.image[index] = edit_image(image, lung_mask)
        batch.remove_labels(index)
        # The mask from before the edit teaches the U-Net to segment an opaque lung.
        batch.has_lung_mask[index] = edit == LungEdit.OPAQUE_LUNG
        if rejection_class:
            batch.gate_label[index] = self.model_config.gate.get_class_index(rejection_class)


def _find_indices(is_selected: Tensor) -> list[int]:
    return torch.nonzero(is_selected).flatten().tolist()
