"""The schema of `config.json`: a model's architecture, calibration and training record."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator
from pydantic_core import from_json

from cxr_demo.errors import WeightsError
from cxr_demo.labels import NORMAL_LABEL, ORIENTATION_COUNT, OUT_OF_DISTRIBUTION
from cxr_demo.models import format1

FORMAT_VERSION = 2

HeadType = Literal["linear", "factored"]
StageLink = Literal["roi", "roi_features", "pooled_features"]


class _Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class StageConfig(_Schema):
    """Encoder and decoder hyperparameters of one U-Net stage."""

    encoder: str  # a timm model name, or "plain" for the paper's encoder
    input_size: PositiveInt
    decoder_channels: list[PositiveInt]  # coarse to fine
    head_block_index: int  # the decoder block that the classification head reads


class GateConfig(_Schema):
    """The input gate's classes, after its eight orientations, and its thresholds."""

    is_trained: bool = True  # an untrained gate accepts every image as upright
    rejection_classes: list[str] = [OUT_OF_DISTRIBUTION]
    min_upright_probability: float = 0.7
    min_lung_area_fraction: float = 0.04

    def get_class_index(self, rejection_class: str) -> int:
        """Return the index of `rejection_class` in the gate's logits."""
        return ORIENTATION_COUNT + self.rejection_classes.index(rejection_class)


class MapConfig(_Schema):
    """Thresholds that convert a model's dense outputs to masks and heatmaps."""

    lung_logit_threshold: float = -0.5  # below 0, since omitted lung costs more than included rib
    lesion_threshold: float = 0.5
    heatmap_half_saturation: PositiveFloat = 3.0  # the evidence, in logits, that is drawn as 0.5


class FindingCalibration(_Schema):
    """Platt scaling of one finding's logit, and the probability from which it is positive."""

    scale: float
    bias: float
    threshold: float


class TrainingRecord(_Schema):
    """The provenance of the weights. It does not affect predictions."""

    hyperparameters: dict[str, Any] = {}
    image_counts: dict[str, int] = {}  # by source
    inherited_image_counts: dict[str, int] = {}  # by source, of the weights given to --init
    left_out_sources: list[str] = []
    run_digest: str = ""  # of the data and settings; identifies a repeated `fit`
    is_demonstration: bool = False  # trained by `replicate` to show the paper's shortcut


class ModelConfig(_Schema):
    """One model's `config.json`. `docs/weights.md` describes the fields."""

    format_version: Literal[2] = 2
    classes: list[str]
    image_size: PositiveInt
    stages: list[StageConfig] = Field(min_length=1, max_length=2)
    head_type: HeadType = "linear"
    stage_link: StageLink | None = None
    stage_logit_weights: list[float] = [1.0]
    shared_first_stage_sha256: str | None = None
    finding_names: list[str] = []
    gate: GateConfig = GateConfig()
    maps: MapConfig = MapConfig()
    logit_offsets: dict[str, float] = {}
    temperature: PositiveFloat = 1.0
    confidence_threshold: float = 0.0
    served_findings: dict[str, FindingCalibration] = {}
    training: TrainingRecord = TrainingRecord()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self.stage_logit_weights) != len(self.stages):
            raise ValueError("stage_logit_weights must have one entry per stage")
        if (self.stage_link is None) != (len(self.stages) == 1):
            raise ValueError("stage_link must be set if and only if there are two stages")
        if len(set(self.classes)) != len(self.classes):
            raise ValueError("classes has a duplicate name")
        if self.head_type == "factored" and NORMAL_LABEL not in self.classes:
            raise ValueError(f"a factored head needs the class {NORMAL_LABEL!r}")
        if not set(self.served_findings) <= set(self.finding_names):
            raise ValueError("served_findings has a name that is not in finding_names")
        return self

    @property
    def head_classes(self) -> list[str]:
        """The class of each row of the classification head's linear layer."""
        is_factored = self.head_type == "factored"
        return [name for name in self.classes if not (is_factored and name == NORMAL_LABEL)]

    @property
    def offset_vector(self) -> np.ndarray:
        """`logit_offsets` as a float32 array of shape (class_count,)."""
        return np.array([self.logit_offsets.get(name, 0) for name in self.classes], np.float32)


def load_config(path: Path) -> ModelConfig:
    """Read a `config.json` of any known format version, or raise `WeightsError`."""
    try:
        fields = from_json(path.read_bytes())
        if fields["format_version"] == 1:
            fields = format1.migrate_config(fields)
        elif fields["format_version"] != FORMAT_VERSION:
            raise WeightsError(
                f"{path} has format_version={fields['format_version']}, and this release reads "
                f"versions 1 to {FORMAT_VERSION}. Upgrade cxr-demo."
            )
        return ModelConfig.model_validate(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        detail = " ".join(str(error).split())[:200]
        raise WeightsError(f"{path} is not a cxr-demo model config: {detail}") from None


def serialize_config(config: ModelConfig) -> bytes:
    """Return the content of `config.json`."""
    return config.model_dump_json(indent=2).encode() + b"\n"
