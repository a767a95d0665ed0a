from dataclasses import replace

import pytest
import torch

from tests.support.models import TINY_CONFIG, make_model_config, make_network
from train.engine.optimizer import build_optimizer, build_scheduler, freeze_encoder_layers
from train.engine.trainer import create_accelerator

PRETRAINED_CONFIG = replace(TINY_CONFIG, pretrained=True, learning_rate=1.0)


@pytest.fixture
def unet():
    return make_network(make_model_config("unet", encoder="test_convnext"))


def test_parameter_groups(unet):
    groups = build_optimizer([unet], PRETRAINED_CONFIG, "cpu").param_groups
    options = {p: (group["lr"], group["weight_decay"]) for group in groups for p in group["params"]}
    assert len(options) == len(list(unet.parameters()))
    assert options[next(unet.encoder.parameters())] == (1, 0.05)
    assert options[unet.opacity_head.weight] == (4, 0.05)
    assert options[unet.opacity_head.bias] == (4, 0)


def test_schedule_warms_up_then_anneals(unet):
    optimizer = build_optimizer([unet], PRETRAINED_CONFIG, "cpu")
    scheduler, rates = build_scheduler(optimizer, PRETRAINED_CONFIG, 100), []
    for _ in range(100):
        rates.append(scheduler.get_last_lr()[0])
        optimizer.step()
        scheduler.step()
    assert rates.index(max(rates)) == 8
    assert (rates[0], rates[8], rates[54], rates[99]) == pytest.approx((1 / 9, 1, 0.5, 0), abs=0.01)


def test_freezing_follows_the_config(unet):
    freeze_encoder_layers(unet.encoder, replace(PRETRAINED_CONFIG, frozen_stride=8))
    for name, parameter in unet.encoder.named_parameters():
        is_deep = "stages_2" in name or "stages_3" in name
        assert parameter.requires_grad == (is_deep and "conv_dw" not in name), name


def test_gpu_with_emulated_bfloat16_uses_float16(monkeypatch):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation
    )
    monkeypatch.setattr("train.engine.trainer.Accelerator", dict)
    assert create_accelerator("cuda")["mixed_precision"] == "fp16"
