"""The result of analyzing one image. These types do not depend on an inference backend."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from PIL import Image, ImageOps

from cxr_demo.drawing.figure import PANEL_SIZE, Panel, draw_figure
from cxr_demo.drawing.overlay import draw_overlay, select_palette
from cxr_demo.errors import CxrError
from cxr_demo.labels import MODEL_DISPLAY_NAMES, TASK_CLASSES, TASKS

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the image

MAX_EXCLUDED_PROBABILITY = 0.5  # above this, a prediction for a task is inconclusive


class MapSource(Protocol):
    """Computes a prediction's maps on request. `Prediction` documents each one."""

    def compute_heatmap(self, label: str) -> np.ndarray: ...
    def compute_lung_mask(self) -> np.ndarray: ...
    def compute_lesion_map(self) -> np.ndarray: ...
    def compute_lesion_mask(self) -> np.ndarray: ...
    def compute_lesion_boxes(self) -> list[Box]: ...
    def compute_opaque_fractions(self) -> dict[str, float]: ...
    def get_roi_box(self) -> Box | None: ...


@dataclass(frozen=True)
class Orientation:
    """How an input differs from an upright positive image."""

    quarter_turns: int = 0  # counterclockwise
    inverted: bool = False

    @classmethod
    def from_index(cls, index: int) -> "Orientation":
        """Decode a gate class index below `labels.ORIENTATION_COUNT`."""
        return cls(index % 4, index >= 4)


class LazyHeatmaps(Mapping[str, np.ndarray]):
    """A mapping from class to heatmap that computes each heatmap on first access."""

    def __init__(self, classes: Sequence[str], maps: MapSource) -> None:
        self._classes, self._maps = classes, maps
        self._cache: dict[str, np.ndarray] = {}

    def __getitem__(self, label: str) -> np.ndarray:
        if label not in self._classes:
            raise KeyError(label)
        if label not in self._cache:
            self._cache[label] = self._maps.compute_heatmap(label)
        return self._cache[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._classes)

    def __len__(self) -> int:
        return len(self._classes)


@dataclass
class Prediction:
    """One model's prediction. Every map spans `Result.film` and is computed on first use."""

    probabilities: dict[str, float]
    confidence_threshold: float
    maps: MapSource = field(repr=False, compare=False)
    excluded_probability: float = 0.0  # of the classes that the task leaves out

    @property
    def label(self) -> str:
        """The most probable class, even if the prediction is inconclusive."""
        return max(self.probabilities, key=self.probabilities.__getitem__)

    @property
    def inconclusive(self) -> bool:
        """Whether the top probability is below the threshold, or the task excludes too much."""
        return (
            self.probabilities[self.label] < self.confidence_threshold
            or self.excluded_probability > MAX_EXCLUDED_PROBABILITY
        )

    @cached_property
    def heatmaps(self) -> Mapping[str, np.ndarray]:
        """Each class's Grad-CAM: float32 (112, 112), from 0 (no evidence) toward 1."""
        return LazyHeatmaps(list(self.probabilities), self.maps)

    @cached_property
    def lung_mask(self) -> np.ndarray:
        """Boolean (224, 224), true inside the lungs and the heart."""
        return self.maps.compute_lung_mask()

    @cached_property
    def lesion_map(self) -> np.ndarray:
        """The probability of an opacity: float32 (224, 224), 0 outside `lung_mask`."""
        return self.maps.compute_lesion_map()

    @cached_property
    def lesion_mask(self) -> np.ndarray:
        """Boolean (224, 224), true where `lesion_map` reaches the model's threshold."""
        return self.maps.compute_lesion_mask()

    @cached_property
    def lesion_boxes(self) -> list[Box]:
        """The bounding box of each region of `lesion_mask`, largest first."""
        return self.maps.compute_lesion_boxes()

    @cached_property
    def opaque_fractions(self) -> dict[str, float]:
        """The fraction of the patient's "right" and "left" `lung_mask` that is a lesion."""
        return self.maps.compute_opaque_fractions()

    @property
    def roi_box(self) -> Box | None:
        """The crop that the second stage read, or None if the model does not crop."""
        return self.maps.get_roi_box()

    def render_overlay(self, image: Image.Image, label: str | None = None) -> Image.Image:
        """Draw the outline and a heatmap, by default `self.label`'s, over `Result.film`."""
        label = label or self.label
        palette_name = select_palette(label, self.probabilities)
        return draw_overlay(image, self.heatmaps[label], palette_name, self.lung_mask)

    def restrict_to_classes(self, classes: Sequence[str]) -> "Prediction":
        """Return the prediction conditioned on the class being one of `classes`."""
        total = sum(self.probabilities[name] for name in classes)
        probabilities = {name: self.probabilities[name] / total for name in classes}
        return replace(self, probabilities=probabilities, excluded_probability=max(0, 1 - total))

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form."""
        return {
            "label": self.label,
            "inconclusive": self.inconclusive,
            "probabilities": _round_values(self.probabilities),
        }


@dataclass
class Result:
    """Both models' predictions for one image, or the reason that there are none."""

    file: str
    status: Literal["ok", "rejected", "error"]
    message: str = ""  # why there is no prediction, or notes on this one
    models: dict[str, Prediction] = field(default_factory=dict)
    film: Image.Image | None = field(default=None, repr=False, compare=False)  # upright, mode L
    findings: dict[str, float] = field(default_factory=dict)  # calibrated probabilities
    orientation: Orientation = Orientation()  # of the input; `film` is corrected
    task: str = "all"
    original_size: tuple[int, int] | None = None  # (width, height) of the decoded input
    is_demonstration: bool = False  # whether demonstration weights answered

    @property
    def agree(self) -> bool:
        """Whether both models have the same label."""
        return len({prediction.label for prediction in self.models.values()}) == 1

    def restrict_to_task(self, task: str) -> "Result":
        """Return this result, whose task is "all", with only the classes of `task`."""
        if task == "all" or not self.models:
            return replace(self, task=task)
        classes = get_task_classes(task, list(self.models["wnet"].probabilities))
        models = {name: model.restrict_to_classes(classes) for name, model in self.models.items()}
        notes = [
            f"The {MODEL_DISPLAY_NAMES[name]} is inconclusive: it puts "
            f"{prediction.excluded_probability:.0%} on classes that this task leaves out."
            for name, prediction in models.items()
            if prediction.excluded_probability > MAX_EXCLUDED_PROBABILITY
        ]
        message = " ".join(filter(None, [self.message, *notes]))
        return replace(self, task=task, models=models, message=message)

    def map_to_original(self, values: np.ndarray) -> np.ndarray:
        """Resample a 2-D map that spans `film` onto the input's pixels, undoing `orientation`.

        Returns:
            An array of shape (height, width) of `original_size`: Boolean for a Boolean mask, and
            otherwise float32.
        """
        is_mask = values.dtype == bool
        values = values * np.uint8(255) if is_mask else values.astype(np.float32)
        image = Image.fromarray(np.rot90(values, self.orientation.quarter_turns))
        resized = np.array(image.resize(self._get_original_size(), Image.Resampling.BILINEAR))
        return resized > 127 if is_mask else resized

    def map_box_to_original(self, box: Box) -> Box:
        """Convert a box in fractions of `film` to (left, top, right, bottom) in input pixels."""
        left, top, right, bottom = box
        for _ in range(self.orientation.quarter_turns):
            left, top, right, bottom = top, 1 - right, bottom, 1 - left
        width, height = self._get_original_size()
        return left * width, top * height, right * width, bottom * height

    def plot(self, label: str | None = None) -> Image.Image:
        """Return an RGB figure of the input beside each model's heatmap and probabilities.

        Args:
            label: The class whose heatmaps to draw. The default is each model's own label.

        Raises:
            CxrError: The status is not "ok", or `label` is not a class of this result.
        """
        if not self.film or not self.models:
            raise CxrError(f"Cannot plot a result with status {self.status!r}: {self.message}")
        if label and label not in (classes := self.models["wnet"].probabilities):
            raise CxrError(f"Unknown label {label!r}. Choose one of {', '.join(classes)}.")
        image = ImageOps.contain(self.film, (PANEL_SIZE, PANEL_SIZE))
        panels = [Panel("Input", image, self.findings)]
        for name, prediction in self.models.items():
            verdict = "inconclusive" if prediction.inconclusive else prediction.label
            title = f"{MODEL_DISPLAY_NAMES[name]}: {verdict} (heatmap: {label or prediction.label})"
            overlay = prediction.render_overlay(image, label)
            panels.append(Panel(title, overlay, prediction.probabilities))
        prefix = "Demonstration weights. " if self.is_demonstration else ""
        return draw_figure(panels, f"{prefix}For research and teaching, not for diagnosis.")

    def _repr_png_(self) -> bytes | None:
        """Let a notebook display `plot()`, or the text form if there is no prediction."""
        if not self.models:
            return None
        self.plot().save(stream := io.BytesIO(), "PNG")
        return stream.getvalue()

    def _get_original_size(self) -> tuple[int, int]:
        if self.original_size is None:
            raise CxrError(f"This result has no image: {self.message}")
        return self.original_size

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, which `docs/usage.md` describes."""
        return {
            "file": self.file,
            "status": self.status,
            "message": self.message,
            "models": {name: prediction.to_dict() for name, prediction in self.models.items()},
            "findings": _round_values(self.findings),
        } | ({"demonstration": True} if self.is_demonstration else {})


def get_task_classes(task: str, classes: Sequence[str]) -> list[str]:
    """Return those of a model's `classes` that `task` keeps, or raise `CxrError`."""
    if task not in TASKS:
        raise CxrError(f"Unknown task {task!r}. Choose one of {', '.join(TASKS)}.")
    task_classes = TASK_CLASSES.get(task, classes)
    if missing_classes := [name for name in task_classes if name not in classes]:
        raise CxrError(
            f"The task {task!r} needs classes that these weights lack: "
            f"{', '.join(missing_classes)}. Use the task 'all'."
        )
    return [name for name in classes if name in task_classes]


def _round_values(probabilities: Mapping[str, float]) -> dict[str, float]:
    return {name: round(probability, 6) for name, probability in probabilities.items()}
