"""Compares lung masks and heatmaps with annotations. Every map spans the whole upright image."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from cxr_demo.transforms import Box

from ..datasets.manifest import ManifestRow

HEATMAP_THRESHOLD = 0.1  # about the value at which the page's overlay becomes visible
BOX_MASK_SIZE = 224


def load_upright_lung_mask(row: ManifestRow, quarter_turns: int) -> np.ndarray:
    """Return the row's (H, W) bool mask, undoing `quarter_turns` counterclockwise turns."""
    from ..datasets.image_cache import load_lung_mask  # imports torch

    return np.rot90(np.asarray(load_lung_mask(row)) > 127, -quarter_turns)


def rasterize_boxes(boxes: Sequence[Box], quarter_turns: int = 0) -> np.ndarray:
    """Return the boxes' union as a square bool mask, undoing counterclockwise turns."""
    mask = np.zeros((BOX_MASK_SIZE, BOX_MASK_SIZE), bool)
    for box in boxes:
        left, top, right, bottom = (round(coordinate * BOX_MASK_SIZE) for coordinate in box)
        mask[top:bottom, left:right] = True
    return np.rot90(mask, -quarter_turns)


def resize_mask(mask: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Resize a 2D bool mask to `shape`, given as (height, width)."""
    size = (shape[1], shape[0])
    return cv2.resize(mask.astype(np.uint8) * 255, size, interpolation=cv2.INTER_AREA) > 127


def measure_lung_overlap(
    predicted_mask: np.ndarray, drawn_mask: np.ndarray
) -> tuple[float, float, float]:
    """Return the Dice, the recall and the area ratio of two 2D bool masks of any sizes."""
    from cxr_demo.models.functional import compute_dice  # imports torch

    drawn_mask = resize_mask(drawn_mask, predicted_mask.shape)
    drawn_area = max(1, drawn_mask.sum())
    return (
        float(compute_dice(predicted_mask, drawn_mask)),
        float((predicted_mask & drawn_mask).sum() / drawn_area),
        float(predicted_mask.sum() / drawn_area),
    )


def is_peak_inside(heatmap: np.ndarray, box_mask: np.ndarray) -> bool:
    """Play the pointing game with a non-negative 2D map. An all-zero map has no peak."""
    peak = np.add(np.unravel_index(heatmap.argmax(), heatmap.shape), 0.5) / heatmap.shape
    row_index, column_index = (peak * box_mask.shape).astype(int)
    return bool(heatmap.any() and box_mask[row_index, column_index])


def measure_coverage(heatmap: np.ndarray, lung_mask: np.ndarray) -> float:
    """Return the fraction of `lung_mask` where `heatmap` is at least `HEATMAP_THRESHOLD`."""
    lung_values = heatmap[resize_mask(lung_mask, heatmap.shape)]
    return float((lung_values >= HEATMAP_THRESHOLD).sum() / max(1, lung_values.size))


def find_most_common_point(box_masks: Iterable[np.ndarray]) -> tuple[int, int]:
    """Return the (row, column) index that is true in the most `rasterize_boxes` masks."""
    hit_counts = sum(box_masks, np.zeros((BOX_MASK_SIZE, BOX_MASK_SIZE), int))
    return divmod(int(hit_counts.argmax()), BOX_MASK_SIZE)
