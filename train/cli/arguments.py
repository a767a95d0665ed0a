"""Argument types and arguments that several commands share."""

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cxr_demo.inference.devices import DEVICES
from cxr_demo.labels import MODEL_NAMES

from ..config import DEFAULT_INPUT_SIZE, TrainingConfig, create_paper_config

DEFAULT_WEIGHTS_DIRECTORY = Path("runs/model")
_MIN_INPUT_SIZE, _MAX_INPUT_SIZE = 64, 2048

Number = TypeVar("Number", int, float)


def create_number_parser(
    number_type: type[Number], is_valid: Callable[[Number], bool], requirement: str
) -> Callable[[str], Number]:
    """Return an argparse type that accepts a finite number for which `is_valid` is true."""

    def parse_number(text: str) -> Number:
        try:
            if math.isfinite(value := number_type(text)) and is_valid(value):
                return value
        except (ValueError, OverflowError):
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {requirement}")

    return parse_number


parse_positive_int = create_number_parser(int, lambda value: value > 0, "an integer above 0")
parse_non_negative_int = create_number_parser(int, lambda value: value >= 0, "an integer from 0")
parse_positive_float = create_number_parser(float, lambda value: value > 0, "a number above 0")
parse_fraction = create_number_parser(float, lambda value: 0 <= value <= 1, "a number from 0 to 1")
parse_finite_float = create_number_parser(float, math.isfinite, "a finite number")


def create_named_number_parser(
    parse_number: Callable[[str], float],
) -> Callable[[str], tuple[str, float]]:
    """Return an argparse type for NAME=NUMBER, which gives the lowercase name and the number."""

    def parse_named_number(text: str) -> tuple[str, float]:
        name, _, number = text.rpartition("=")
        if not name:
            raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=NUMBER")
        return name.lower(), parse_number(number)

    return parse_named_number


def add_manifest_and_device_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the positional `manifest` and `--device`."""
    parser.add_argument("manifest", type=Path, help="a manifest, as `import` writes it")
    parser.add_argument(
        "--device", choices=DEVICES, default="auto", help="default: CUDA, then MPS, then the CPU"
    )


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--model`, which `get_model_names` reads."""
    parser.add_argument(
        "--model", choices=("both", *MODEL_NAMES), default="both", help="default: both"
    )


def get_model_names(args: argparse.Namespace) -> tuple[str, ...]:
    """Return the models that `--model` selects."""
    return MODEL_NAMES if args.model == "both" else (args.model,)


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the hyperparameters that `build_training_config` reads."""
    defaults = TrainingConfig()
    parser.add_argument(
        "--preset",
        choices=("default", "paper"),
        default="default",
        help="paper: the networks and schedule of the paper",
    )
    parser.add_argument("--encoder", help=f"a timm model name (default {defaults.encoder})")
    parser.add_argument(
        "--size",
        type=create_number_parser(
            int,
            lambda value: _MIN_INPUT_SIZE <= value <= _MAX_INPUT_SIZE,
            f"an integer from {_MIN_INPUT_SIZE} to {_MAX_INPUT_SIZE}",
        ),
        help=f"the encoder's input size in pixels (default {DEFAULT_INPUT_SIZE})",
    )
    parser.add_argument(
        "--no-pretrained",
        dest="pretrained",
        action="store_false",
        default=None,
        help="do not start from ImageNet weights",
    )
    parser.add_argument(
        "--samples", type=parse_positive_int, help="samples for each model (default: 10 epochs)"
    )
    parser.add_argument(
        "--batch",
        type=parse_positive_int,
        help=f"the batch size of each process (default {defaults.batch_size})",
    )
    parser.add_argument(
        "--optimizer", choices=("adamw", "muon"), help=f"default: {defaults.optimizer}"
    )
    parser.add_argument(
        "--rate",
        type=parse_positive_float,
        help=f"the peak learning rate (default {defaults.learning_rate})",
    )
    parser.add_argument(
        "--drop-path",
        type=create_number_parser(float, lambda value: 0 <= value < 1, "a number in [0, 1)"),
        help="the encoder's stochastic depth rate (default 0)",
    )
    parser.add_argument(
        "--freeze-stride",
        type=int,
        choices=(2, 4, 8, 16, 32),
        help="freeze the encoder's levels up to this stride, which shortens a step",
    )


def build_training_config(
    args: argparse.Namespace, class_count: int, **overrides: Any
) -> TrainingConfig:
    """Return the preset's config with the flags and `overrides` that are not None."""
    preset = create_paper_config(class_count) if args.preset == "paper" else TrainingConfig()
    values = {
        "encoder": args.encoder,
        "input_size": args.size,
        "pretrained": args.pretrained,
        "sample_count": args.samples,
        "batch_size": args.batch,
        "optimizer": args.optimizer,
        "learning_rate": args.rate,
        "drop_path_rate": args.drop_path,
        "frozen_stride": args.freeze_stride,
    } | overrides
    return replace(preset, **{name: value for name, value in values.items() if value is not None})
