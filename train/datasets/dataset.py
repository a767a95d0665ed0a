"""The training dataset: labelled chest images, and the samples that train the input gate."""

import random
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from cxr_demo import labels
from cxr_demo.labels import NORMAL_LABEL, ORIENTATION_COUNT
from cxr_demo.models.config import ModelConfig

from ..config import TrainingConfig
from ..randomness import seed_everything
from ..sample import IGNORE_INDEX, LESION_LABEL, LungEdit, Sample
from ..transforms.synthetic_ood import compose_panels, generate_ood_image
from ..transforms.text_overlay import render_random_text
from .image_cache import ImageCache
from .manifest import NOT_FRONTAL_LABEL
from .samplers import SampleKey, compute_sampling_weights, compute_source_priors

_REORIENTED_INDICES = (1, 2, 3, 4, 4, 5, 6, 7)  # an upright negative is the most common
_MAX_PANEL_COUNT = 6


class ChestXrayDataset(Dataset[Sample]):
    """The `train` rows of an image cache. The same `SampleKey` always gives the same sample.

    Attributes:
        weights: Each index's sampling probability.
    """

    def __init__(
        self, cache: ImageCache, model_config: ModelConfig, config: TrainingConfig
    ) -> None:
        self._cache, self._model_config, self._config = cache, model_config, config
        rows = {index: row for index, row in enumerate(cache.rows) if row.split == "train"}
        self._negative_indices = [i for i, row in rows.items() if row.label == NOT_FRONTAL_LABEL]
        self._chest_indices = [i for i, row in rows.items() if row.label != NOT_FRONTAL_LABEL]
        chest_rows = [rows[index] for index in self._chest_indices]
        self.weights = compute_sampling_weights(
            chest_rows, config.source_weights, config.max_cell_size
        )
        classes = model_config.classes
        has_lesion_classes = {NORMAL_LABEL, LESION_LABEL} <= set(classes)
        self._lesion_probability = config.lesion_probability * has_lesion_classes
        label_weights = np.eye(len(classes))[[classes.index(row.label) for row in chest_rows]]
        label_weights *= self.weights[:, None]
        if self._lesion_probability:
            relabelled = label_weights[:, classes.index(NORMAL_LABEL)] * self._lesion_probability
            label_weights[:, classes.index(NORMAL_LABEL)] -= relabelled
            label_weights[:, classes.index(LESION_LABEL)] += relabelled
        priors = compute_source_priors([row.source for row in chest_rows], label_weights)
        self._source_priors = torch.from_numpy(priors).float()

    def __len__(self) -> int:
        return len(self._chest_indices)

    def __getitem__(self, key: SampleKey) -> Sample:
        seed_everything(key.seed)
        sample = self._load_sample(key.sample_index)
        if self._config.gate and random.random() < self._config.gate.fraction:
            return self._make_gate_sample(sample)
        is_normal = self._model_config.classes[sample.label] == NORMAL_LABEL
        if is_normal and random.random() < self._lesion_probability:
            sample.lung_edit = LungEdit.LESIONS
        return sample

    def _load_sample(self, index: int) -> Sample:
        cache_index = self._chest_indices[index]
        row, pixels = self._cache.rows[cache_index], self._cache[cache_index]
        intensity = self._config.intensity
        has_text = intensity and random.random() < intensity.text_probability
        size = self._cache.image_size
        findings = [
            int(row.findings.get(name, IGNORE_INDEX)) for name in self._model_config.finding_names
        ]
        return Sample(
            image=pixels.image,
            lung_mask=pixels.lung_mask,
            lesion_mask=pixels.lesion_mask,
            text_mask=render_random_text(size) if has_text else torch.zeros_like(pixels.image),
            finding_labels=torch.tensor(findings, dtype=torch.long),
            source_prior=self._source_priors[index],
            label=self._model_config.classes.index(row.label),
            has_lung_mask=bool(row.lung_mask),
            has_lesion_mask=row.label == NORMAL_LABEL or bool(row.boxes),
        )

    def _make_gate_sample(self, sample: Sample) -> Sample:
        assert self._config.gate
        weights = asdict(self._config.gate)
        del weights["fraction"]
        (kind,) = random.choices(list(weights), list(weights.values()))
        if kind.upper() in LungEdit.__members__:
            return replace(sample, lung_edit=LungEdit[kind.upper()])
        if kind == "reoriented":
            sample.gate_label = sample.orientation_index = random.choice(_REORIENTED_INDICES)
        elif kind == "multiple_panels":
            sample.image = _to_uint8(compose_panels(self._sample_panels(sample.image)))
            sample.gate_label = self._model_config.gate.get_class_index(labels.MULTIPLE_PANELS)
        else:
            if kind == "real_negative" and self._negative_indices:
                sample.image = self._cache[random.choice(self._negative_indices)].image
            else:
                sample.image = _to_uint8(generate_ood_image(sample.image[0] / 255))
            sample.gate_label = self._model_config.gate.get_class_index(labels.OUT_OF_DISTRIBUTION)
            sample.orientation_index = random.randrange(ORIENTATION_COUNT)
        return sample

    def _sample_panels(self, first_image: Tensor) -> list[Tensor]:
        """Return (S, S) panels: one patient's series, or other images and at times a CT slice."""
        if random.random() < 0.3:
            return [first_image[0] / 255] * _MAX_PANEL_COUNT
        indices = random.choices(self._chest_indices, k=_MAX_PANEL_COUNT - 1)
        if self._negative_indices and random.random() < 0.25:
            indices[0] = random.choice(self._negative_indices)
        return [image[0] / 255 for image in (first_image, *(self._cache[i].image for i in indices))]


def _to_uint8(image: Tensor) -> Tensor:
    return (image[None] * 255).round().to(torch.uint8)
