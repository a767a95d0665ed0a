"""The top-level parser of `cxr-train`, which is `python -m train` in a checkout."""

import argparse
import logging
from collections.abc import Sequence

from cxr_demo.cli.parser import run_command

from . import calibrate, deploy, evaluate, fit, import_dataset, push, replicate

_COMMAND_MODULES = {
    "import": import_dataset,
    "fit": fit,
    "calibrate": calibrate,
    "evaluate": evaluate,
    "push": push,
    "deploy": deploy,
    "replicate": replicate,
}


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. A command's help text is the docstring of its `run_command`."""
    parser = argparse.ArgumentParser(
        prog="python -m train" if __package__ == "train.cli" else "cxr-train",
        description="Train, evaluate and publish the models.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in _COMMAND_MODULES.items():
        summary = module.run_command.__doc__
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=module.run_command)
        module.add_arguments(subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, and return its exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger(__name__.partition(".cli")[0]).setLevel(logging.INFO)
    return run_command(build_parser().parse_args(argv))
