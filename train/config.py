"""Every hyperparameter of a training run. The device does not change any of them."""

from dataclasses import dataclass, field
from typing import Literal

Range = tuple[float, float]

DEFAULT_INPUT_SIZE = 224


@dataclass(frozen=True)
class LossConfig:
    """The weight of each loss term, relative to the class or abnormality loss."""

    disease_weight: float = 0.6  # a factored head's loss among the diseases
    normal_as_other_weight: float = 0.15  # see `losses.compute_factored_loss`
    opacity_weight: float = 3.0
    opacity_positive_weight: float = 2.0
    segmentation_weight: float = 3.0
    gate_weight: float = 1.0
    findings_weight: float = 2.5
    findings_positive_weight: float = 4.0  # findings are rare; Platt scaling removes the bias
    label_smoothing: float = 0.03
    gate_label_smoothing: float = 0.005


@dataclass(frozen=True)
class SpatialConfig:
    """The ranges of `RandomWarp`. Lengths are in units of half the image size."""

    flip_probability: float = 0.5
    max_rotation: float = 0.24  # radians, with a triangular distribution
    max_log_scale: float = 0.13
    max_log_zoom_out: float = 0.3  # an additional, rarely large, zoom out
    max_log_aspect: float = 0.09
    max_perspective: float = 0.05
    max_translation: float = 0.1
    elastic_deviation: float = 0.012
    gray_padding_probability: float = 0.3


@dataclass(frozen=True)
class IntensityConfig:
    """The ranges of the transforms in `transforms/intensity.py` and `text_overlay.py`."""

    max_range_compression: float = 0.7
    local_contrast_probability: float = 0.35
    max_stripe_deviation: float = 0.025
    stripe_probability: float = 0.12
    max_log_gamma: float = 0.45
    contrast_range: Range = (-0.4, 0.6)
    max_clip_fraction: float = 0.12
    clip_probability: float = 0.25
    spectrum_mix_probability: float = 0.6
    # For each frequency band: log2 of its cycles per pixel, and its largest log gain.
    frequency_bands: tuple[Range, ...] = ((-6.5, 0.3), (-4.5, 0.35), (-3, 0.4), (-1.3, 0.6))
    max_bias_field_deviation: float = 0.05
    max_noise_deviation: float = 0.02
    noise_probability: float = 0.4
    identity_probability: float = 0.1  # of skipping all of the above
    text_probability: float = 0.25
    low_resolution_scale: Range = (0.55, 0.95)
    low_resolution_probability: float = 0.2


@dataclass(frozen=True)
class GateSamplingConfig:
    """The fraction of samples that train the input gate, and the relative weight of each kind."""

    fraction: float = 0.25
    reoriented: float = 18
    real_negative: float = 12
    synthetic_negative: float = 12
    multiple_panels: float = 9
    single_lung: float = 9
    truncated_lungs: float = 18
    blanked_lungs: float = 8
    # These two are accepted. They resemble rejected kinds, and so define the boundary.
    tight_crop: float = 9
    opaque_lung: float = 5


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of both models."""

    # Architecture
    encoder: str = "convnext_atto.d2_in1k"
    input_size: int | None = None  # None is the initial weights' size, or DEFAULT_INPUT_SIZE
    pretrained: bool = True
    # By stage. Only the first needs a block at stride 4, for the lung mask.
    decoder_channels: tuple[tuple[int, ...], ...] = ((64, 48, 24), (64, 48))
    head_block_index: int = 1
    factored_head: bool = True  # applies only if one class is "normal"
    # With "pooled_features" the W-Net has its own first stage, and is trained end to end.
    stage_link: Literal["roi_features", "pooled_features"] = "roi_features"

    # Optimization
    sample_count: int | None = None  # for each model; overrides `epochs`
    epochs: tuple[int, int] = (10, 10)  # for the U-Net and the W-Net
    batch_size: int = 16  # per process
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 4e-4
    head_learning_rate_factor: float = 4.0  # for every layer outside a pretrained encoder
    weight_decay: float = 0.05
    warmup_fraction: float | None = 0.08  # then cosine annealing; None keeps the rate constant
    max_gradient_norm: float = 3.0
    drop_path_rate: float = 0.0
    # Depthwise gradients are a third of a CPU step, and ImageNet's local filters transfer well.
    freeze_depthwise: bool = True  # applies only to a pretrained encoder
    frozen_stride: int = 0  # freeze the encoder's levels up to this stride
    loss: LossConfig = LossConfig()
    seed: int = 0
    min_upright_probability: float = 0.6  # stored with a gate that this run trains

    # Sampling
    source_weights: dict[str, float] = field(default_factory=dict)
    max_cell_size: int = 1500  # a larger (source, label) cell is sampled no more often
    logit_adjustment: float = 0.5  # the factor of log p(label | source)
    min_lung_mask_count: int = 100  # with fewer, fine-tuning distills the initial model's masks

    # Augmentation. None disables a group.
    spatial: SpatialConfig | None = SpatialConfig()
    intensity: IntensityConfig | None = IntensityConfig()
    gate: GateSamplingConfig | None = GateSamplingConfig()
    lesion_probability: float = 0.2  # that a normal image gets synthetic lesions and is "other"
    mask_warmup_fraction: float = 0.1  # of a run, before a new model's lung masks are used

    def count_steps(self, stage_index: int, image_count: int, process_count: int = 1) -> int:
        """Return the number of optimizer steps for the U-Net (0) or the W-Net (1)."""
        sample_count = self.sample_count or self.epochs[stage_index] * image_count
        return max(1, round(sample_count / (self.batch_size * process_count)))


def create_paper_config(class_count: int) -> TrainingConfig:
    """Return sections 3.2 and 4.3 of the paper. `docs/paper.md` lists what they leave open."""
    return TrainingConfig(
        encoder="plain",
        input_size=400,
        pretrained=False,
        decoder_channels=((256, 128, 64, 32),) * 2,
        head_block_index=3,
        factored_head=False,
        stage_link="pooled_features",
        epochs=(7, 10) if class_count == 2 else (13, 12),
        batch_size=4,
        learning_rate=1e-3,
        weight_decay=0,
        warmup_fraction=None,
        logit_adjustment=0,
        spatial=None,
        intensity=None,
        gate=None,
        lesion_probability=0,
    )
