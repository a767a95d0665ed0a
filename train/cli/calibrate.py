"""`python -m train calibrate`."""

import argparse
from pathlib import Path

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("manifest", type=Path, help="a manifest with `val` images")
    parser.add_argument(
        "--weights",
        type=Path,
        default=arguments.DEFAULT_WEIGHTS_DIRECTORY,
        help="the weights directory to update (default runs/model)",
    )
    arguments.add_model_argument(parser)
    parser.add_argument(
        "--offset",
        nargs="+",
        type=arguments.create_named_number_parser(arguments.parse_finite_float),
        default=[],
        metavar="CLASS=LOGITS",
        help="set the offset of a class's logit; other classes keep theirs",
    )
    parser.add_argument(
        "--sensitivity",
        type=arguments.create_number_parser(float, lambda value: 0 < value <= 1, "in (0, 1]"),
        help="choose the operating point that labels this fraction of abnormal images abnormal",
    )
    parser.add_argument(
        "--findings",
        nargs="*",
        type=str.lower,
        metavar="FINDING",
        help="serve only these of the trained findings",
    )
    parser.add_argument(
        "--gate-threshold",
        type=arguments.parse_fraction,
        metavar="PROBABILITY",
        help="the gate accepts an image whose probability of being upright is at least this",
    )
    parser.add_argument(
        "--mask-threshold",
        type=arguments.parse_finite_float,
        metavar="LOGIT",
        help="the lung mask is where its logit is above this",
    )


def run_command(args: argparse.Namespace) -> None:
    """Set the operating point of saved models, and calibrate them on `val` again."""
    from ..datasets.manifest import read_manifest
    from ..engine.recalibration import CalibrationOptions, recalibrate_models

    recalibrate_models(
        args.weights,
        arguments.get_model_names(args),
        read_manifest(args.manifest),
        CalibrationOptions(
            offsets=dict(args.offset),
            sensitivity=args.sensitivity,
            finding_names=args.findings,
            min_upright_probability=args.gate_threshold,
            lung_logit_threshold=args.mask_threshold,
        ),
    )
