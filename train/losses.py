"""The training losses. Each returns a scalar: the mean over the samples that have its target."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.functional import compute_dice, crop_roi, resize
from cxr_demo.models.outputs import ModelOutput, StageOutput, UNetOutput, wrap_unet_output

from .config import TrainingConfig
from .sample import IGNORE_INDEX, Batch

_PRIOR_SMOOTHING = 0.02
_NONSPECIFIC_LABEL = "other"


@dataclass(frozen=True)
class ModelLoss:
    """The weighted sum of the losses of a U-Net or a W-Net.

    The last stage has the class and opacity losses, a first stage that is trained has the
    segmentation and gate losses, and every stage that is trained has the findings loss.
    """

    model_config: ModelConfig
    config: TrainingConfig
    trains_first_stage: bool

    def __call__(self, output: UNetOutput[Tensor] | ModelOutput[Tensor], batch: Batch) -> Tensor:
        if isinstance(output, UNetOutput):
            output = wrap_unet_output(output)
        weights, first_stage, stages = self.config.loss, output.first_stage, output.stages
        is_factored = self.model_config.head_type == "factored"
        compute_class_loss = compute_factored_loss if is_factored else compute_softmax_loss
        loss = compute_class_loss(stages[-1].logits, batch, self.model_config.classes, self.config)
        opacity_loss = compute_opacity_loss(stages[-1], batch, weights.opacity_positive_weight)
        loss = loss + weights.opacity_weight * opacity_loss
        for stage in stages if self.trains_first_stage else stages[1:]:
            if stage.finding_logits is not None:
                findings_loss = compute_findings_loss(
                    stage.finding_logits, batch.finding_labels, weights.findings_positive_weight
                )
                loss = loss + weights.findings_weight * findings_loss
        if not self.trains_first_stage:
            return loss
        segmentation_loss = compute_segmentation_loss(
            first_stage.lung_logits, batch.lung_mask, batch.has_lung_mask
        )
        gate_loss = F.cross_entropy(
            first_stage.gate_logits, batch.gate_label, label_smoothing=weights.gate_label_smoothing
        )
        return loss + (
            weights.segmentation_weight * segmentation_loss + weights.gate_weight * gate_loss
        )


def compute_softmax_loss(
    logits: Tensor, batch: Batch, classes: list[str], config: TrainingConfig
) -> Tensor:
    """Return cross-entropy over (B, class_count) `logits`, with logit adjustment by source."""
    logits = logits + config.logit_adjustment * _compute_log_prior(batch.source_prior)
    losses = F.cross_entropy(
        logits, batch.label, reduction="none", label_smoothing=config.loss.label_smoothing
    )
    return _compute_weighted_mean(losses, batch.label != IGNORE_INDEX)


def compute_factored_loss(
    logits: Tensor, batch: Batch, classes: list[str], config: TrainingConfig
) -> Tensor:
    """Return binary cross-entropy on abnormality plus cross-entropy among the diseases.

    Both use logit adjustment (Menon et al. 2021) by source: the logits get what recognizing the
    source would earn, so the network has to use the lungs to lower the loss.

    If there is a class "other", normal images also train the disease logits toward it, with a
    small weight. A false alarm on a healthy chest is then nonspecific, and not COVID-19.
    """
    weights, prior = config.loss, batch.source_prior
    normal_index = classes.index(NORMAL_LABEL)
    disease_indices = [index for index in range(len(classes)) if index != normal_index]
    is_labelled = batch.label != IGNORE_INDEX
    targets = F.one_hot(batch.label.clamp(min=0), len(classes)).float() * is_labelled[:, None]

    abnormal_logits = logits[:, disease_indices].logsumexp(1) - logits[:, normal_index]
    normal_prior = prior[:, normal_index]
    prior_log_odds = _compute_log_prior(1 - normal_prior) - _compute_log_prior(normal_prior)
    abnormal_losses = F.binary_cross_entropy_with_logits(
        abnormal_logits + config.logit_adjustment * prior_log_odds,
        (1 - targets[:, normal_index]) * (1 - weights.label_smoothing)
        + weights.label_smoothing / 2,
        reduction="none",
    )

    # (class_count, disease_count): each class's weight as a target of each disease logit.
    to_diseases = torch.eye(len(classes), device=logits.device)
    if _NONSPECIFIC_LABEL in classes:
        to_diseases[normal_index, classes.index(_NONSPECIFIC_LABEL)] = (
            weights.normal_as_other_weight
        )
    to_diseases = to_diseases[:, disease_indices]
    disease_targets = targets @ to_diseases
    disease_log_prior = _compute_log_prior(F.normalize(prior @ to_diseases, p=1))
    disease_losses = F.cross_entropy(
        logits[:, disease_indices] + config.logit_adjustment * disease_log_prior,
        disease_targets.argmax(1),
        reduction="none",
        label_smoothing=weights.label_smoothing,
    )
    abnormal_loss = _compute_weighted_mean(abnormal_losses, is_labelled)
    disease_loss = _compute_weighted_mean(disease_losses, disease_targets.sum(1))
    return abnormal_loss + weights.disease_weight * disease_loss


def compute_opacity_loss(
    output: StageOutput[Tensor], batch: Batch, positive_weight: float
) -> Tensor:
    """Return binary cross-entropy against lesion boxes, and against zero on normal images."""
    targets = batch.lesion_mask
    if output.roi is not None:
        targets = crop_roi(targets, output.roi, targets.shape[-1])
    targets = F.adaptive_avg_pool2d(targets, output.opacity_logits.shape[-1]).clamp(0, 1)
    losses = F.binary_cross_entropy_with_logits(
        output.opacity_logits,
        targets,
        pos_weight=targets.new_full((), positive_weight),
        reduction="none",
    )
    return _compute_weighted_mean(losses.mean((1, 2, 3)), batch.has_lesion_mask)


def compute_segmentation_loss(logits: Tensor, masks: Tensor, has_mask: Tensor) -> Tensor:
    """Return binary cross-entropy plus soft Dice loss of `logits` against (B, 1, S, S) `masks`."""
    logits, masks = resize(logits, masks.shape[-1]), masks.clamp(0, 1)
    losses = F.binary_cross_entropy_with_logits(logits, masks, reduction="none").mean((1, 2, 3))
    dice = compute_dice(logits.sigmoid(), masks, smoothing=1)[:, 0]
    return _compute_weighted_mean(losses + 1 - dice, has_mask)


def compute_findings_loss(logits: Tensor, labels: Tensor, positive_weight: float) -> Tensor:
    """Return binary cross-entropy over the (B, finding_count) `labels` that are known."""
    losses = F.binary_cross_entropy_with_logits(
        logits,
        (labels == 1).float(),
        pos_weight=logits.new_full((), positive_weight),
        reduction="none",
    )
    return _compute_weighted_mean(losses, labels != IGNORE_INDEX)


def _compute_log_prior(prior: Tensor) -> Tensor:
    return (prior + _PRIOR_SMOOTHING).log()


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)
