"""`python -m train fit`."""

import argparse
from pathlib import Path

from cxr_demo.cli.parser import add_overwrite_argument
from cxr_demo.errors import CxrError
from cxr_demo.inference.devices import resolve_device
from cxr_demo.io.outputs import OutputWriter

from ..config import TrainingConfig
from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    arguments.add_manifest_and_device_arguments(parser)
    arguments.add_training_arguments(parser)
    arguments.add_model_argument(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=arguments.DEFAULT_WEIGHTS_DIRECTORY,
        help="the output directory (default runs/model)",
    )
    parser.add_argument(
        "--seed", type=arguments.parse_non_negative_int, help="the random seed (default 0)"
    )
    parser.add_argument(
        "--classes", nargs="+", type=str.lower, help="the labels to learn (default: classes.txt)"
    )
    parser.add_argument(
        "--init",
        nargs="?",
        const="bundled",
        metavar="WEIGHTS",
        help="fine-tune these weights; with no value, the bundled ones",
    )
    parser.add_argument(
        "--leave-out",
        nargs="+",
        type=str.lower,
        default=[],
        metavar="SOURCE",
        help="train without these sources, so that `evaluate` scores them as unseen",
    )
    parse_weight = arguments.create_number_parser(
        float, lambda value: value >= 0, "a number from 0"
    )
    parser.add_argument(
        "--source-weight",
        nargs="+",
        type=arguments.create_named_number_parser(parse_weight),
        default=[],
        metavar="SOURCE=WEIGHT",
        help="multiply how often a source is sampled",
    )
    parser.add_argument(
        "--source-prior",
        type=arguments.parse_fraction,
        help="the strength of logit adjustment by source "
        f"(default {TrainingConfig.logit_adjustment})",
    )
    parser.add_argument(
        "--lesions",
        type=arguments.parse_fraction,
        help="the fraction of normal images that get synthetic lesions "
        f"(default {TrainingConfig.lesion_probability}, or 0 with --init)",
    )
    add_overwrite_argument(parser)


def run_command(args: argparse.Namespace) -> None:
    """Train a U-Net and a W-Net. Repeat the command to resume."""
    from cxr_demo.models.hub import resolve_weights_directory
    from cxr_demo.models.serialization import load_models

    from ..datasets.manifest import check_labels, read_classes, read_manifest

    rows = read_manifest(args.manifest)
    classes = list(dict.fromkeys(args.classes or read_classes(args.manifest)))
    check_labels(rows, classes, "Correct the row, or name your classes with --classes.")
    if args.init and (args.encoder or args.preset != "default"):
        raise CxrError("--init keeps its models' architecture. Remove --encoder or --preset.")
    initial_models = load_models(resolve_weights_directory(args.init)) if args.init else None
    config = arguments.build_training_config(
        args,
        len(classes),
        seed=args.seed,
        source_weights=dict(args.source_weight),
        logit_adjustment=args.source_prior,
        # A user's class `other` need not mean what the synthetic lesions show.
        lesion_probability=(args.lesions or 0) if args.init else args.lesions,
    )

    from ..engine.checkpoint import get_checkpoint_path
    from ..engine.fitting import check_sources, fit_models, get_output_paths
    from ..engine.pipeline import TrainingPipeline
    from ..engine.trainer import create_accelerator

    check_sources(rows, list(config.source_weights), args.leave_out, initial_models)
    writer, names = OutputWriter("fit", args.overwrite), arguments.get_model_names(args)
    for name in names:
        # With a checkpoint this may be a repeated run, which only the decoded images can show.
        if not get_checkpoint_path(args.out, name).exists():
            writer.check_paths(*get_output_paths(args.out, name))
    pipeline = TrainingPipeline(
        rows,
        classes,
        config,
        args.out,
        create_accelerator(resolve_device(args.device)),
        initial_models,
        args.leave_out,
        args.overwrite,
    )
    fit_models(pipeline, names, writer)
