"""The optimizer, the learning rate schedule and layer freezing."""

from typing import Any

from timm.optim import param_groups_weight_decay
from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import (
    ConstantLR,
    CosineAnnealingLR,
    LinearLR,
    LRScheduler,
    SequentialLR,
)

from cxr_demo.errors import CxrError
from cxr_demo.models.encoders import find_encoder_level
from cxr_demo.models.factory import Network, get_stages
from cxr_demo.models.stage import Stage

from ..config import TrainingConfig
from .muon import Muon


def freeze_layers(
    network: Network, config: TrainingConfig, freezes_first_stage: bool, freezes_gate: bool
) -> None:
    """Freeze what `config` and the arguments name, and the heads that no loss reaches."""
    first_stage, *later_stages = stages = get_stages(network)
    for stage in stages:
        freeze_encoder_layers(stage.encoder, config)
    modules: list[nn.Module] = [first_stage] if freezes_first_stage else []
    if freezes_gate:
        modules += [first_stage.encoder, first_stage.get_submodule("gate_head")]
    if later_stages:
        modules += [first_stage.opacity_head, first_stage.classification_head]
    for module in modules:
        module.requires_grad_(False)


def freeze_encoder_layers(encoder: nn.Module, config: TrainingConfig) -> None:
    """Apply `config.freeze_depthwise` and `config.frozen_stride` to `encoder`."""
    if config.pretrained and config.freeze_depthwise:
        for module in encoder.modules():
            if isinstance(module, nn.Conv2d) and module.groups > 1:
                module.requires_grad_(False)
    if config.frozen_stride:
        try:
            level, _ = find_encoder_level(encoder, config.frozen_stride)
        except (ValueError, IndexError):
            raise CxrError(f"The encoder has no level at stride {config.frozen_stride}.") from None
        *_, last_parameter = level.parameters()
        for parameter in encoder.parameters():
            parameter.requires_grad_(False)
            if parameter is last_parameter:
                break


def find_frozen_modules(network: nn.Module) -> list[nn.Module]:
    """Return the modules with only frozen parameters. They stay in eval mode during training."""
    return [
        module
        for module in network.modules()
        if (parameters := list(module.parameters()))
        and not any(p.requires_grad for p in parameters)
    ]


def build_optimizer(stages: list[Stage], config: TrainingConfig, device_type: str) -> Optimizer:
    """Return `config.optimizer` over the trainable parameters. Biases and norms do not decay."""
    groups: list[dict[str, Any]] = []
    for stage in stages:
        for module in stage.children():
            is_new = config.pretrained and module is not stage.encoder
            factor = config.head_learning_rate_factor if is_new else 1
            groups += [
                group | {"lr": config.learning_rate * factor}
                for group in param_groups_weight_decay(module, config.weight_decay)
                if group["params"]
            ]
    if config.optimizer == "muon":
        return Muon(groups)
    return AdamW(groups, fused=device_type in ("cpu", "cuda"))


def build_scheduler(optimizer: Optimizer, config: TrainingConfig, step_count: int) -> LRScheduler:
    """Return linear warm-up and cosine annealing over `step_count` steps, or a constant rate."""
    if config.warmup_fraction is None:
        return ConstantLR(optimizer, factor=1)
    warmup_step_count = max(1, round(config.warmup_fraction * step_count))
    warmup = LinearLR(optimizer, 1 / (warmup_step_count + 1), total_iters=warmup_step_count)
    annealing = CosineAnnealingLR(optimizer, max(1, step_count - warmup_step_count))
    return SequentialLR(optimizer, [warmup, annealing], [warmup_step_count])
