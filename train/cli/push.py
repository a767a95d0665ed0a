"""The `push` command."""

import argparse
from pathlib import Path

from .arguments import DEFAULT_WEIGHTS_DIRECTORY


def add_upload_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `push` and `deploy` share."""
    parser.add_argument("repo_id", metavar="OWNER/NAME", help="the repository to create or update")
    parser.add_argument(
        "--public", action="store_true", help="make the repository public (default: private)"
    )
    parser.add_argument("--dry-run", action="store_true", help="list the files and send nothing")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_upload_arguments(parser)
    parser.add_argument(
        "--weights",
        type=Path,
        default=DEFAULT_WEIGHTS_DIRECTORY,
        metavar="DIR",
        help="an evaluated weights directory, bundled or bundled-paper (default: %(default)s)",
    )


def run_command(args: argparse.Namespace) -> None:
    """Upload both models to the Hugging Face Hub in one commit."""
    from cxr_demo.models.hub import resolve_weights_directory

    from ..export.hub import push_weights

    push_weights(resolve_weights_directory(args.weights), args.repo_id, args.public, args.dry_run)
