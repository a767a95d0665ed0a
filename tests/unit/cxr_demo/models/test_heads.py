import pytest
import torch

from cxr_demo.models.heads import FactoredHead, compute_pooling_weights


def compute_normal_probability(pooled_features, lesion_scores, lung_mask):
    torch.manual_seed(0)
    logits = FactoredHead(8, class_count=4, normal_index=1)(
        pooled_features, lesion_scores, lung_mask
    )
    return logits.softmax(1)[0, 1].item()


def test_factored_head_needs_a_lesion_whatever_the_features():
    no_lesion, lung_mask = torch.full((1, 1, 10, 10), -4.0), torch.ones(1, 1, 10, 10)
    for scale in (0, 100):
        probability = compute_normal_probability(scale * torch.ones(1, 8), no_lesion, lung_mask)
        assert probability == pytest.approx(torch.tensor(4.0).sigmoid().item(), abs=0.01)


def test_factored_head_counts_a_lesion_only_inside_the_lungs():
    scores, lung_mask = torch.full((1, 1, 10, 10), -4.0), torch.zeros(1, 1, 10, 10)
    scores[..., 0, :2], lung_mask[..., :5, :] = 4, 1
    assert compute_normal_probability(torch.ones(1, 8), scores, lung_mask) < 0.05
    assert compute_normal_probability(torch.ones(1, 8), scores, 1 - lung_mask) > 0.95


def test_pooling_weights_favor_opacities_inside_the_lungs():
    opacity_logits = torch.tensor([[[[9.0, -9.0, 9.0]]]])
    weights = compute_pooling_weights(opacity_logits, torch.tensor([[[[1.0, 1.0, 0.0]]]]))
    assert weights.flatten().tolist() == pytest.approx([2.75, 0.25, 0], abs=0.01)
