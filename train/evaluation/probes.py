"""Checks that analyze edited copies of a small sample of images."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from cxr_demo import Analyzer, Result, labels
from cxr_demo.inference.color_overlay import COLOR_OVERLAY_MESSAGE
from cxr_demo.inference.input_gate import REJECTION_MESSAGES
from cxr_demo.models.metrics import BlankedLungScores, GateVariantScores, PerturbationScores
from cxr_demo.transforms import preprocess_image

from ..datasets.manifest import ManifestRow
from . import gate_variants
from .bootstrap import PatientBootstrap
from .localization import resize_mask
from .perturbations import PERTURBATIONS, SCREEN_SIZE
from .predictions import Sample, SamplePrediction
from .tasks import Task

# Each probe image costs about 22 forward passes, so one in 80 adds about a quarter to the total.
IMAGES_PER_PROBE_IMAGE = 80
MAX_DEFAULT_PROBE_IMAGES = 160


class _GateVariant(NamedTuple):
    edit: Callable[[Image.Image, np.ndarray, np.random.Generator], Image.Image]
    rejection_message: str | None = None  # None if the gate should accept the variant


_GATE_VARIANTS = {
    "several X-rays": _GateVariant(
        gate_variants.tile_panels, REJECTION_MESSAGES[labels.MULTIPLE_PANELS]
    ),
    "one lung": _GateVariant(
        gate_variants.crop_to_one_lung, REJECTION_MESSAGES[labels.SINGLE_LUNG]
    ),
    "lungs cut off": _GateVariant(
        gate_variants.truncate_lungs, REJECTION_MESSAGES[labels.TRUNCATED_LUNGS]
    ),
    "blanked lungs": _GateVariant(
        gate_variants.blank_lungs, REJECTION_MESSAGES[labels.BLANKED_LUNGS]
    ),
    "color overlay": _GateVariant(gate_variants.overlay_heatmap, COLOR_OVERLAY_MESSAGE),
    "tight crop": _GateVariant(gate_variants.crop_tightly),
    "one opaque lung": _GateVariant(gate_variants.opacify_one_lung),
    "uniform tint": _GateVariant(gate_variants.apply_tint),
    "arrows": _GateVariant(gate_variants.draw_arrows),
    "screenshot": _GateVariant(gate_variants.embed_in_screenshot),
}


@dataclass(frozen=True)
class ProbeImage:
    """An accepted image, retained from the first pass so that it is not decoded again."""

    sample: Sample
    image: Image.Image  # upright, mode "L", no larger than SCREEN_SIZE
    lung_mask: np.ndarray  # bool, of the image's size
    overlay: Image.Image  # as the app exports it


def select_probe_indices(rows: Sequence[ManifestRow], probe_count: int | None) -> set[int]:
    """Return a seeded sample of indices, spread evenly over the (source, label) cohorts.

    Args:
        rows: The candidates.
        probe_count: The sample size. None makes it proportional to `len(rows)`.
    """
    if probe_count is None:
        probe_count = min(MAX_DEFAULT_PROBE_IMAGES, -(-len(rows) // IMAGES_PER_PROBE_IMAGE))
    cohort_counts: Counter[tuple[str, str]] = Counter()
    ranks = {}
    for index in np.random.default_rng(0).permutation(len(rows)).tolist():
        cohort_counts[cohort := (rows[index].source, rows[index].label)] += 1
        ranks[index] = cohort_counts[cohort]
    return set(sorted(ranks, key=ranks.__getitem__)[:probe_count])


def build_probe_image(sample: Sample, result: Result) -> ProbeImage | None:
    """Return None if `result` has no lung mask to edit by, as for a rejected image."""
    if result.film is None or not result.models["wnet"].lung_mask.any():
        return None
    image, prediction = result.film.copy(), result.models["wnet"]
    image.thumbnail(SCREEN_SIZE)
    overlay = prediction.render_overlay(image)
    return ProbeImage(sample, image, resize_mask(prediction.lung_mask, image.size[::-1]), overlay)


def measure_perturbations(
    analyzer: Analyzer, probes: Sequence[ProbeImage]
) -> dict[str, dict[str, PerturbationScores]]:
    """Return, by model and perturbation, how often a copy changes the first pass's top label."""
    bootstrap = PatientBootstrap([probe.sample.row.patient for probe in probes])
    scores: dict[str, dict[str, PerturbationScores]] = {name: {} for name in labels.MODEL_NAMES}
    for name, perturb in tqdm(PERTURBATIONS.items(), "Altered copies", leave=False, disable=None):
        rng = np.random.default_rng(0)
        results = analyzer.analyze_many(perturb(probe.image, rng) for probe in probes)
        outcomes = [
            {model: (p.label, p.inconclusive) for model, p in result.models.items()}
            for result in results
        ]
        for model_name, model_scores in scores.items():
            new_labels, is_inconclusive = zip(
                *(outcome.get(model_name, (None, True)) for outcome in outcomes), strict=True
            )
            old_labels = [probe.sample.predictions[model_name].label for probe in probes]
            is_same = np.array(new_labels, object) == old_labels
            model_scores[name] = PerturbationScores(
                same=bootstrap.estimate_rate(is_same),
                rejected_perturbed=bootstrap.estimate_rate([not outcome for outcome in outcomes]),
                confidently_different=bootstrap.estimate_rate(~(is_same | is_inconclusive)),
            )
    return scores


def measure_gate_variants(
    analyzer: Analyzer, probes: Sequence[ProbeImage]
) -> dict[str, GateVariantScores]:
    """Return, by variant, how often the gate decides correctly and names the cause."""
    overlay_results = analyzer.analyze_many(probe.overlay for probe in probes)
    scores = {"the app's own overlay": _score_gate(overlay_results, probes, COLOR_OVERLAY_MESSAGE)}
    for name, variant in tqdm(_GATE_VARIANTS.items(), "Gate variants", leave=False, disable=None):
        rng = np.random.default_rng(0)
        images = (variant.edit(probe.image, probe.lung_mask, rng) for probe in probes)
        scores[name] = _score_gate(analyzer.analyze_many(images), probes, variant.rejection_message)
    return scores


def _score_gate(
    results: Iterable[Result], probes: Sequence[ProbeImage], rejection_message: str | None
) -> GateVariantScores:
    bootstrap = PatientBootstrap([probe.sample.row.patient for probe in probes])
    statuses, messages = zip(*((result.status, result.message) for result in results), strict=True)
    expected_status = "rejected" if rejection_message else "ok"
    correct = bootstrap.estimate_rate([status == expected_status for status in statuses])
    assert correct
    scores = GateVariantScores(should_reject=bool(rejection_message), correct=correct)
    if rejection_message:
        scores.correct_message = bootstrap.estimate_rate([rejection_message in m for m in messages])
    return scores


def measure_blanked_lungs(
    analyzer: Analyzer, probes: Sequence[ProbeImage]
) -> dict[str, BlankedLungScores]:
    """Score each model with the lungs filled and the gate bypassed, to expose shortcuts."""
    classes, image_size = analyzer.classes, analyzer.configs["unet"].image_size
    probes = [probe for probe in probes if probe.sample.row.label in classes]
    blanked: dict[str, list[SamplePrediction]] = {name: [] for name in labels.MODEL_NAMES}
    for probe in probes:
        mean_value = int(np.asarray(probe.image).mean())
        image = gate_variants.fill_lungs(probe.image, probe.lung_mask, mean_value)
        pixels, _ = preprocess_image(image, image_size)
        for name, (probabilities,) in analyzer.predict_probabilities(pixels[None]).items():
            label = classes[probabilities.argmax()]
            blanked[name].append(SamplePrediction(probe.sample.row, probabilities, label))
    task = Task(classes, classes)
    return {
        name: BlankedLungScores(
            intact=task.score([probe.sample.predictions[name] for probe in probes]),
            blanked=task.score(samples),
        )
        for name, samples in blanked.items()
        if samples
    }
