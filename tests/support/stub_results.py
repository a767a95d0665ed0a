"""Results and an analyzer with chosen values, for testing the presentation without a model."""

from types import SimpleNamespace

import numpy as np
from PIL import Image

from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.models.config import ModelConfig, StageConfig, TrainingRecord
from cxr_demo.results import Prediction, Result

IMAGE_SIZE = (400, 200)
LESION_BOX = (0.25, 0.25, 0.5, 0.75)
STAGE = StageConfig(encoder="plain", input_size=64, decoder_channels=[8], head_block_index=0)


class StubMaps:
    """Every heatmap and the lesion fill LESION_BOX. The lungs are the image's central half."""

    def compute_heatmap(self, label):
        return self.compute_lesion_map()

    def compute_lung_mask(self):
        return np.pad(np.ones((112, 112), bool), 56)

    def compute_lesion_map(self):
        return np.pad(np.full((112, 56), 0.9, np.float32), ((56, 56), (56, 112)))

    def compute_lesion_boxes(self):
        return [LESION_BOX]

    def compute_opaque_fractions(self):
        return {"right": 0.34, "left": 0.0}

    def get_roi_box(self):
        return None


def create_prediction(probabilities, classes=DEFAULT_CLASSES, threshold=0.5):
    return Prediction(dict(zip(classes, probabilities, strict=True)), threshold, StubMaps())


def create_result(unet_probabilities, wnet_probabilities=None, classes=DEFAULT_CLASSES, **fields):
    models = {
        "unet": create_prediction(unet_probabilities, classes),
        "wnet": create_prediction(wnet_probabilities or unet_probabilities, classes),
    }
    image = Image.new("L", IMAGE_SIZE, 100)
    return Result("patient-name.png", "ok", models=models, film=image, **fields)


def create_configs(classes=DEFAULT_CLASSES, stage_link="roi_features", logit_weights=(0, 1)):
    common = {
        "classes": classes,
        "image_size": 64,
        "training": TrainingRecord(image_counts={"clinic": 10}),
    }
    return {
        "unet": ModelConfig(stages=[STAGE], **common),
        "wnet": ModelConfig(
            stages=[STAGE, STAGE],
            stage_link=stage_link,
            stage_logit_weights=logit_weights,
            **common,
        ),
    }


def create_analyzer(classes=DEFAULT_CLASSES, **overrides):
    attributes = {
        "classes": list(classes),
        "configs": create_configs(classes),
        "device": "cpu",
        "finding_thresholds": {},
        "is_demonstration": False,
        "metrics": None,
        "shares_first_stage": True,
        "version": "0123abcd",
    }
    return SimpleNamespace(**attributes | overrides)
