"""Run a model on the `val` images, during training and for calibration."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import default_collate

from cxr_demo.models.factory import Network
from cxr_demo.models.functional import compute_dice, resize
from cxr_demo.models.outputs import UNetOutput, wrap_unet_output

from ..datasets.image_cache import ImageCache
from ..datasets.manifest import NOT_FRONTAL_LABEL, ManifestRow

_BATCH_SIZE = 8


@dataclass
class ValidationOutputs:
    """A model's uncalibrated outputs on `rows`."""

    rows: list[ManifestRow]
    logits: np.ndarray  # (row_count, class_count)
    finding_logits: np.ndarray | None  # (row_count, finding_count)
    dice_scores: list[float]  # of the rows that have a lung mask

    def get_label_indices(self, classes: list[str]) -> np.ndarray:
        """Return each row's label as an index into `classes`."""
        return np.array([classes.index(row.label) for row in self.rows])

    def summarize(self, classes: list[str]) -> dict[str, float]:
        """Return the mean recall over classes, and the mean Dice if any row has a mask."""
        labels = self.get_label_indices(classes)
        is_correct = self.logits.argmax(1) == labels
        recall = np.mean([is_correct[labels == label].mean() for label in set(labels)])
        dice = {"val_dice": float(np.mean(self.dice_scores))} if self.dice_scores else {}
        return {"val_recall": float(recall)} | dice


@torch.no_grad()
def run_validation(
    network: Network, cache: ImageCache, max_image_count: int | None = None
) -> ValidationOutputs:
    """Run `network`, in eval mode, on the cache's `val` chest images, or on an even subsample."""
    indices = [
        index
        for index, row in enumerate(cache.rows)
        if row.split == "val" and row.label != NOT_FRONTAL_LABEL
    ]
    if max_image_count:
        indices = indices[:: -(-len(indices) // max_image_count)]
    device = next(network.parameters()).device
    logits, finding_logits, dice_scores = [], [], []
    for start in range(0, len(indices), _BATCH_SIZE):
        pixels = default_collate([cache[index] for index in indices[start : start + _BATCH_SIZE]])
        output = network(pixels.image.to(device) / 255)
        if isinstance(output, UNetOutput):
            output = wrap_unet_output(output)
        logits.append(output.logits.cpu().numpy())
        if output.finding_logits is not None:
            finding_logits.append(output.finding_logits.cpu().numpy())
        lung_masks = resize(output.first_stage.lung_logits, cache.image_size).cpu() > 0
        dice_scores += compute_dice(lung_masks, pixels.lung_mask > 127)[:, 0].tolist()
    rows = [cache.rows[index] for index in indices]
    return ValidationOutputs(
        rows,
        np.concatenate(logits),
        np.concatenate(finding_logits) if finding_logits else None,
        [dice for dice, row in zip(dice_scores, rows, strict=True) if row.lung_mask],
    )
