"""Resample a model's dense outputs onto the whole image."""

from dataclasses import dataclass

import cv2
import numpy as np

from cxr_demo.inference.grad_cam import compute_grad_cam
from cxr_demo.inference.probabilities import compute_class_probabilities, compute_sigmoid
from cxr_demo.models.outputs import ModelOutput, StageOutput
from cxr_demo.models.serialization import SavedModel
from cxr_demo.results import Box

HEATMAP_SIZE = 112
MASK_SIZE = 224
_MIN_LESION_AREA_FRACTION = 0.001


@dataclass(frozen=True)
class OutputMaps:
    """Computes the maps of one model's output for one image. Implements `results.MapSource`."""

    model: SavedModel
    output: ModelOutput[np.ndarray]  # without the batch axis
    crop_box: Box  # the part of the image that the networks received

    def compute_lung_mask(self) -> np.ndarray:
        logits = self.output.first_stage.lung_logits[0]
        margins = logits - self.model.config.maps.lung_logit_threshold
        return warp_to_image(margins, self.crop_box, MASK_SIZE) > 0

    def compute_heatmap(self, label: str) -> np.ndarray:
        config = self.model.config
        lung_fraction = (self.output.first_stage.lung_logits > 0).mean()
        evidence = np.zeros((HEATMAP_SIZE, HEATMAP_SIZE), np.float32)
        for weight, stage, output in zip(
            config.stage_logit_weights, self.model.stages, self.output.stages, strict=True
        ):
            if weight:
                cam = compute_grad_cam(output, stage.tensors, config, label)
                # Scale to the logits that each value would give if it filled the lungs, so that
                # all stages and images share one color scale.
                roi_area_fraction = 1 if output.roi is None else output.roi[2] * output.roi[3]
                cam *= weight * lung_fraction / roi_area_fraction
                evidence += warp_to_image(cam, self._get_stage_box(output), HEATMAP_SIZE)
        evidence = evidence.clip(min=0) / config.temperature
        # Attenuate a class whose probability is below uniform: the model has ruled it out.
        probabilities = compute_class_probabilities(self.output.logits, config)
        attenuation = min(
            1.0, len(probabilities) * float(probabilities[config.classes.index(label)])
        )
        return evidence / (evidence + config.maps.heatmap_half_saturation) * attenuation

    def compute_lesion_map(self) -> np.ndarray:
        output = self.output.stages[-1]
        probabilities = compute_sigmoid(output.opacity_logits[0])
        lesion_map = warp_to_image(probabilities, self._get_stage_box(output), MASK_SIZE)
        return lesion_map * self.compute_lung_mask()

    def compute_lesion_boxes(self) -> list[Box]:
        _, _, statistics, _ = cv2.connectedComponentsWithStats(
            self.compute_lesion_mask().view(np.uint8)
        )
        components = sorted(statistics[1:].tolist(), key=lambda row: -row[cv2.CC_STAT_AREA])
        return [
            (x / MASK_SIZE, y / MASK_SIZE, (x + width) / MASK_SIZE, (y + height) / MASK_SIZE)
            for x, y, width, height, area in components
            if area >= _MIN_LESION_AREA_FRACTION * MASK_SIZE**2
        ]

    def compute_opaque_fractions(self) -> dict[str, float]:
        lung_areas, lesion_areas = (
            self.compute_lung_mask().sum(0),
            self.compute_lesion_mask().sum(0),
        )
        midline = find_midline(lung_areas)
        # A radiograph shows the patient's right on the image's left.
        columns = {"right": slice(midline), "left": slice(midline, None)}
        return {
            name: float(lesion_areas[span].sum() / max(1, lung_areas[span].sum()))
            for name, span in columns.items()
        }

    def get_roi_box(self) -> Box | None:
        output = self.output.stages[-1]
        return None if output.roi is None else self._get_stage_box(output)

    def compute_lesion_mask(self) -> np.ndarray:
        return self.compute_lesion_map() >= self.model.config.maps.lesion_threshold

    def _get_stage_box(self, output: StageOutput[np.ndarray]) -> Box:
        """Return the box that a stage's maps span, in fractions of the image."""
        if output.roi is None:
            return self.crop_box
        center, half_size = output.roi.reshape(2, 2)
        corners = (np.array([center - half_size, center + half_size]) + 1) / 2
        origin = np.array(self.crop_box[:2])
        return tuple((origin + corners * (self.crop_box[2:] - origin)).flatten().tolist())


def find_midline(column_areas: np.ndarray) -> int:
    """Return the column between the lungs, given the mask's area in each column."""
    columns = np.flatnonzero(column_areas)
    if not len(columns):
        return len(column_areas) // 2
    margin = (columns[-1] - columns[0]) // 3
    central_areas = column_areas[columns[0] + margin : columns[-1] - margin + 1]
    minima = np.flatnonzero(central_areas == central_areas.min())
    return int(columns[0] + margin + np.median(minima))


def warp_to_image(values: np.ndarray, box: Box, size: int) -> np.ndarray:
    """Resample float32 (h, w) `values` that span `box` onto a (size, size) grid over the image."""
    scale_x, scale_y = np.subtract(box[2:], box[:2]) * size / values.shape[::-1]
    shift_x, shift_y = box[0] * size + (scale_x - 1) / 2, box[1] * size + (scale_y - 1) / 2
    matrix = np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]])
    return cv2.warpAffine(values, matrix, (size, size))
