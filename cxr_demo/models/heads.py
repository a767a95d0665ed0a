"""Classification heads. Both pool decoder features under the lungs with attention pooling."""

import torch
from torch import Tensor, nn

_CLEAR_LUNG_WEIGHT = 0.1  # the pooling weight where there is no opacity, relative to 1
_TOP_CELL_FRACTION = 0.02


def compute_pooling_weights(opacity_logits: Tensor, lung_mask: Tensor) -> Tensor:
    """Return (B, 1, h, w) weights with mean 1, which favor opacities inside the lungs."""
    weights = (lung_mask + 1e-4) * (_CLEAR_LUNG_WEIGHT + opacity_logits.sigmoid())
    return weights / weights.mean((2, 3), keepdim=True)


class LinearHead(nn.Module):
    """A linear layer on the pooled features."""

    def __init__(self, in_channels: int, class_count: int) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, class_count)

    def forward(self, pooled_features: Tensor, lesion_scores: Tensor, lung_mask: Tensor) -> Tensor:
        """Map (B, C) `pooled_features` to (B, class_count) logits."""
        return self.linear(pooled_features)


class FactoredHead(nn.Module):
    """Computes P(disease) = P(abnormal) · P(disease | abnormal), so a disease needs a lesion.

    Pooling weights are normalized, so on a chest with no lesion a linear head would classify by
    texture, which identifies the hospital. Here the abnormality logit depends only on the highest
    lesion scores inside the lungs, and the linear layer only divides it among the diseases.
    """

    def __init__(self, in_channels: int, class_count: int, normal_index: int) -> None:
        super().__init__()
        self.normal_index = normal_index
        self.linear = nn.Linear(in_channels, class_count - 1)
        self.lesion_scale = nn.Parameter(torch.ones(1))

    def forward(self, pooled_features: Tensor, lesion_scores: Tensor, lung_mask: Tensor) -> Tensor:
        """Return (B, class_count) log-odds against the normal class.

        Args:
            pooled_features: (B, C).
            lesion_scores: (B, 1, h, w), the opacity logits without their bias. Grad-CAM has no
                bias term, so without one it is positive somewhere whenever the logit is.
            lung_mask: (B, 1, h, w) in [0, 1].
        """
        scores = (lesion_scores + 2 * (lung_mask + 0.02).log()).flatten(1)
        top_scores = scores.topk(max(1, round(_TOP_CELL_FRACTION * scores.shape[1]))).values
        abnormal_logit = self.lesion_scale * top_scores.mean(1, keepdim=True)
        disease_logits = abnormal_logit + self.linear(pooled_features).float().log_softmax(1)
        before, after = (
            disease_logits[:, : self.normal_index],
            disease_logits[:, self.normal_index :],
        )
        return torch.cat([before, torch.zeros_like(abnormal_logit), after], 1)


def build_pooled_head(in_channels: int, output_count: int) -> nn.Module:
    """Return a head from (B, in_channels) pooled encoder features to (B, output_count) logits."""
    return nn.Sequential(nn.LayerNorm(in_channels), nn.Linear(in_channels, output_count))
