"""`python -m train replicate`."""

import argparse
from pathlib import Path

from cxr_demo.cli.parser import add_overwrite_argument
from cxr_demo.inference.devices import resolve_device
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import TASK_CLASSES

from . import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    arguments.add_manifest_and_device_arguments(parser)
    arguments.add_training_arguments(parser)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs/replicate"),
        help="the output directory (default runs/replicate)",
    )
    parser.add_argument(
        "--seeds", type=arguments.parse_positive_int, default=3, help="runs per task (default 3)"
    )
    parser.add_argument(
        "--tasks",
        nargs="+",
        choices=("two", "three"),
        default=["two", "three"],
        help="the paper's two-class and three-class tasks (default: both)",
    )
    add_overwrite_argument(parser)


def run_command(args: argparse.Namespace) -> None:
    """Run the paper's experiment, then test its models on adults from other hospitals."""
    from ..datasets.manifest import read_manifest
    from ..engine.trainer import create_accelerator
    from ..experiments.paper_replication import replicate_paper

    replicate_paper(
        read_manifest(args.manifest),
        {
            task: arguments.build_training_config(args, len(TASK_CLASSES[task]))
            for task in args.tasks
        },
        args.seeds,
        args.out,
        create_accelerator(resolve_device(args.device)),
        OutputWriter("replicate", args.overwrite),
    )
