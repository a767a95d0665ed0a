"""The `deploy` command."""

import argparse

from .push import add_upload_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_upload_arguments(parser)
    parser.add_argument(
        "--weights",
        default="bundled",
        metavar="OWNER/NAME[@REVISION]",
        help="the Hub repository that the Space loads (default: upload the bundled weights)",
    )
    parser.add_argument(
        "--hardware",
        metavar="NAME",
        help="such as zero-a10g, cpu-basic or t4-small; some are billed "
        "(default: zero-a10g, which is ZeroGPU, for a new Space; unchanged for an existing one)",
    )


def run_command(args: argparse.Namespace) -> None:
    """Create or update a Gradio Space that serves the app."""
    from ..export.hub import deploy_space

    deploy_space(args.repo_id, args.weights, args.public, args.dry_run, args.hardware)
