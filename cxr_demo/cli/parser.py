"""The options of `cxr-demo`. Each command imports its modules late, so that `--help` is fast."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.inference.devices import DEVICES
from cxr_demo.labels import TASKS

STANDARD_OUTPUT = "-"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, and return its exit status."""
    return run_command(build_parser().parse_args(argv))


def run_command(args: argparse.Namespace) -> int:
    """Call `args.run`. An error that the user can correct prints one line and returns 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may be outside the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (CxrError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def add_overwrite_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--overwrite`, whose value is passed to `OutputWriter`."""
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace output files that were edited, or that another command wrote",
    )


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of `cxr-demo serve` and `cxr-demo predict`."""
    parser = argparse.ArgumentParser(
        prog="cxr-demo",
        description="Analyze chest X-rays. For research and teaching, not for diagnosis.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    serve_parser = subparsers.add_parser("serve", help="start the web app")
    serve_parser.set_defaults(run=_run_serve)
    _add_serve_arguments(serve_parser)
    predict_parser = subparsers.add_parser("predict", help="analyze files or directories")
    predict_parser.set_defaults(run=_run_predict)
    _add_predict_arguments(predict_parser)
    for subparser in (serve_parser, predict_parser):
        subparser.add_argument(
            "--weights",
            metavar="DIR_OR_HUB_ID",
            help="a directory, a Hub id, bundled or bundled-paper (default: $CXR_DEMO_WEIGHTS, "
            "or else bundled)",
        )
        subparser.add_argument(
            "--device",
            choices=DEVICES,
            default="auto",
            help="where the models run (default: auto, which prefers CUDA, then MPS)",
        )
    return parser


def _add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--host", help="the address to listen on (default: 127.0.0.1, or every address on a Space)"
    )
    parser.add_argument(
        "--port", type=_parse_port, help="the TCP port (default: the first free one from 7860)"
    )
    parser.add_argument(
        "--examples", type=Path, metavar="DIR", help="example images to offer on the page"
    )


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="image files, or directories to search"
    )
    parser.add_argument(
        "--task",
        choices=TASKS,
        default="all",
        help="all classes (default), or the paper's three (covid, pneumonia, normal) or two "
        "(covid, normal)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object per image")
    parser.add_argument(
        "--csv",
        nargs="?",
        const=STANDARD_OUTPUT,
        metavar="FILE.csv",
        help="print CSV, or write it to FILE.csv",
    )
    for flag, content in (
        ("--overlays", "each model's heatmap over each image"),
        ("--masks", "each model's lung mask and lesion mask at the image's original size"),
        ("--reports", "an HTML report of each image"),
    ):
        parser.add_argument(flag, type=Path, metavar="DIR", help=f"save {content}")
    add_overwrite_argument(parser)


def _parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"expected a port from 0 to 65535, not {text!r}")
    return int(text)


def _run_serve(args: argparse.Namespace) -> None:
    from cxr_demo.ui.server import serve

    serve(args.weights, args.device, args.host, args.port, args.examples)


def _run_predict(args: argparse.Namespace) -> int:
    paths, csv_target = args.paths, args.csv
    # In `predict --csv chest.png`, the image is an input and must not be overwritten.
    if csv_target not in (None, STANDARD_OUTPUT) and not csv_target.lower().endswith(".csv"):
        paths, csv_target = [csv_target, *paths], STANDARD_OUTPUT
    if not paths:
        raise CxrError("Name at least one image file or directory.")
    if args.json and csv_target == STANDARD_OUTPUT:
        raise CxrError("--json and --csv cannot both print. Give --csv a file that ends in .csv.")

    from cxr_demo.cli.image_outputs import ImageOutputs
    from cxr_demo.cli.predict import PredictOptions, predict_files

    prints_csv = csv_target == STANDARD_OUTPUT
    options = PredictOptions(
        weights=args.weights,
        device=args.device,
        task=args.task,
        console_format="csv" if prints_csv else "json" if args.json else "table",
        csv_path=Path(csv_target) if csv_target and not prints_csv else None,
        overwrite=args.overwrite,
        image_outputs=ImageOutputs(args.overlays, args.masks, args.reports),
    )
    return 1 if predict_files(paths, options) else 0
