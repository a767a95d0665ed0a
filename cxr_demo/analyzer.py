"""Image -> gate -> both models -> result. Every interface of the product calls `Analyzer`."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import islice
from operator import itemgetter

import cv2
import numpy as np

from cxr_demo.errors import ImageDecodeError
from cxr_demo.inference import color_overlay, input_gate
from cxr_demo.inference.devices import get_worker_count, mark_thread_busy, resolve_device
from cxr_demo.inference.engine import EngineOutputs, create_engine
from cxr_demo.inference.postprocessing import OutputMaps
from cxr_demo.inference.probabilities import (
    compute_class_probabilities,
    compute_finding_probabilities,
    compute_sigmoid,
)
from cxr_demo.io.decoding import DecodedImage
from cxr_demo.io.image import ImageSource, load_image_with_details
from cxr_demo.labels import MULTIPLE_PANELS, OUT_OF_DISTRIBUTION
from cxr_demo.models.hub import resolve_weights_directory
from cxr_demo.models.metrics import Metrics, load_metrics
from cxr_demo.models.outputs import map_arrays
from cxr_demo.models.serialization import (
    SavedModel,
    compute_version,
    has_shared_first_stage,
    load_models,
)
from cxr_demo.results import Box, Orientation, Prediction, Result, get_task_classes
from cxr_demo.transforms import preprocess_image

_ACCELERATOR_BATCH_SIZE = 32


class Analyzer:
    """Analyzes chest X-rays with a U-Net and a W-Net. Thread-safe."""

    def __init__(self, models: dict[str, SavedModel], device: str, fast: bool = True) -> None:
        self.models = models
        self.device = device
        self.weights_directory = models["unet"].directory.parent
        self.configs = {name: model.config for name, model in models.items()}
        wnet_config = self.configs["wnet"]
        self.classes = wnet_config.classes
        self.finding_thresholds = {
            name: calibration.threshold for name, calibration in wnet_config.served_findings.items()
        }
        self.is_demonstration = wnet_config.training.is_demonstration
        self.engine: Callable[[np.ndarray], EngineOutputs] = create_engine(models, device, fast)

    @classmethod
    def load(
        cls, weights: str | os.PathLike[str] | None = None, device: str = "auto", fast: bool = True
    ) -> "Analyzer":
        """Load both models, or raise `CxrError`.

        Args:
            weights: A directory, a Hub id, "bundled" or "bundled-paper". The default is
                `$CXR_DEMO_WEIGHTS`, or else "bundled".
            device: "auto", "cpu", "cuda" or "mps".
            fast: Whether a CPU runs ONNX Runtime and not PyTorch.
        """
        return cls(load_models(resolve_weights_directory(weights)), resolve_device(device), fast)

    @cached_property
    def version(self) -> str:
        """A hash of the weights and their configs."""
        return compute_version(self.models)

    @cached_property
    def metrics(self) -> Metrics | None:
        """The weights' `metrics.json`, or None if it is absent or measured other weights."""
        return load_metrics(self.weights_directory, self.models)

    @cached_property
    def shares_first_stage(self) -> bool:
        """Whether the W-Net's first stage is the U-Net."""
        return has_shared_first_stage(self.models)

    def analyze(self, film: ImageSource, name: str | None = None, task: str = "all") -> Result:
        """Analyze one image. An unreadable image gives the status "error", not an exception.

        Args:
            film: A path, bytes, an open binary file, a PIL image or an array.
            name: The value of `Result.file`. The default is the path, if `film` is one.
            task: "all" classes, or the paper's "three" or "two".
        """
        (result,) = self.analyze_batch([film], task)
        if name is not None:
            result.file = name
        return result

    def analyze_many(self, films: Iterable[ImageSource], task: str = "all") -> Iterator[Result]:
        """Yield each image's result in order, with only a few batches in memory at a time."""
        sources = iter(films)
        batch_size = 1 if self.device == "cpu" else _ACCELERATOR_BATCH_SIZE
        worker_count = get_worker_count()
        futures: deque[Future[list[Result]]] = deque()
        with ThreadPoolExecutor(worker_count) as pool:
            while batch := list(islice(sources, batch_size)):
                futures.append(pool.submit(self.analyze_batch, batch, task))
                if len(futures) > worker_count:
                    yield from futures.popleft().result()
            for future in futures:
                yield from future.result()

    @mark_thread_busy()
    def analyze_batch(self, films: Sequence[ImageSource], task: str = "all") -> list[Result]:
        """Analyze the images in one engine call, and one more if any needs reorienting."""
        get_task_classes(task, self.classes)
        results, pending = [], []
        for source in films:
            name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
            results.append(result := Result(name, "ok", is_demonstration=self.is_demonstration))
            try:
                decoded = load_image_with_details(source)
            except ImageDecodeError as error:
                result.status, result.message = "error", str(error)
            else:
                result.original_size = decoded.original_size
                pending.append((result, decoded))
        self._predict(pending, can_reorient=True)
        return [result.restrict_to_task(task) for result in results]

    def predict_probabilities(self, images: np.ndarray) -> dict[str, np.ndarray]:
        """Return each model's (B, class_count) probabilities for uint8 (B, S, S), with no gate."""
        return {
            name: compute_class_probabilities(output.logits, self.configs[name])
            for name, output in self.engine(images).items()
        }

    def segment_lungs(self, images: np.ndarray) -> np.ndarray:
        """Return the U-Net's (B, S, S) lung probabilities for uint8 (B, S, S), with no gate."""
        lung_logits = self.engine(images)["unet"].first_stage.lung_logits[:, 0]
        resized = [cv2.resize(logits, images.shape[1:]) for logits in lung_logits]
        return compute_sigmoid(np.stack(resized))

    def _predict(self, pending: list[tuple[Result, DecodedImage]], can_reorient: bool) -> None:
        """Complete each result in place. A reoriented image must then pass as upright."""
        if not pending:
            return
        config = self.configs["unet"]
        inputs = [preprocess_image(decoded.image, config.image_size) for _, decoded in pending]
        batch_outputs = self.engine(np.stack([pixels for pixels, _ in inputs]))
        reoriented = []
        for index, (result, decoded) in enumerate(pending):
            outputs = {
                name: map_arrays(output, itemgetter(index))
                for name, output in batch_outputs.items()
            }
            _, crop_box = inputs[index]
            decision = input_gate.classify_input(outputs["unet"].first_stage, config.gate)
            if isinstance(decision, Orientation) and decision != Orientation() and can_reorient:
                result.orientation = decision
                reoriented.append((result, _correct_orientation(decoded, decision)))
            elif message := _find_rejection(
                decision, decoded, OutputMaps(self.models["unet"], outputs["unet"], crop_box)
            ):
                result.status, result.message = "rejected", message
                result.orientation = Orientation()
            else:
                result.film, result.message = decoded.image, " ".join(decoded.notes)
                self._set_predictions(result, outputs, crop_box)
        self._predict(reoriented, can_reorient=False)

    def _set_predictions(self, result: Result, outputs: EngineOutputs, crop_box: Box) -> None:
        for name, output in outputs.items():
            config = self.configs[name]
            probabilities = compute_class_probabilities(output.logits, config)
            result.models[name] = Prediction(
                dict(zip(config.classes, probabilities.tolist(), strict=True)),
                config.confidence_threshold,
                OutputMaps(self.models[name], output, crop_box),
            )
        result.findings = compute_finding_probabilities(
            outputs["wnet"].finding_logits, self.configs["wnet"]
        )


def _correct_orientation(decoded: DecodedImage, orientation: Orientation) -> DecodedImage:
    thumbnail = decoded.color_thumbnail
    return replace(
        decoded,
        image=input_gate.correct_orientation(decoded.image, orientation),
        color_thumbnail=thumbnail and input_gate.correct_orientation(thumbnail, orientation),
        notes=(*decoded.notes, input_gate.describe_correction(orientation)),
    )


def _find_rejection(
    decision: Orientation | str, decoded: DecodedImage, maps: OutputMaps
) -> str | None:
    """Return the message that rejects the image, given the gate's final `decision`, or None."""
    if decision in (OUT_OF_DISTRIBUTION, MULTIPLE_PANELS):  # the lung mask is meaningless
        return input_gate.REJECTION_MESSAGES[str(decision)]
    if isinstance(decision, Orientation) and decision != Orientation():
        return input_gate.REJECTION_MESSAGES[OUT_OF_DISTRIBUTION]
    thumbnail = decoded.color_thumbnail
    if thumbnail and color_overlay.has_color_overlay(thumbnail, maps.compute_lung_mask()):
        return color_overlay.COLOR_OVERLAY_MESSAGE
    return input_gate.REJECTION_MESSAGES[decision] if isinstance(decision, str) else None
