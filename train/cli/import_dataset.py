"""`python -m train import`."""

import argparse
from pathlib import Path

from cxr_demo.cli.parser import add_overwrite_argument
from cxr_demo.io.outputs import OutputWriter

from .dataset_arguments import add_dataset_arguments, get_read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="directories, or CSV or XLSX tables"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs/data/manifest.csv"),
        help="the manifest to write, or its directory (default: %(default)s)",
    )
    add_overwrite_argument(parser)
    parser.add_argument(
        "--seed", type=int, default=0, help="selects the patients of each split (default: 0)"
    )
    parser.add_argument(
        "--split", choices=("val", "test", "external"), help="put every image in this split"
    )
    parser.add_argument(
        "--external",
        type=str.lower,
        nargs="+",
        action="extend",
        default=[],
        metavar="SOURCE",
        help="put these sources in the split `external`, which training never reads",
    )
    add_dataset_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    """Write a manifest from class directories, a table or a public collection."""
    from ..datasets.importers.pipeline import import_datasets

    is_directory = args.out.is_dir() or not args.out.suffix
    manifest_path = args.out / "manifest.csv" if is_directory else args.out
    import_datasets(
        args.paths,
        manifest_path,
        get_read_options(args),
        # Two manifests in one directory would share `boxes.csv`, so each counts as its own command.
        OutputWriter(f"import --out {manifest_path.name}", args.overwrite),
        seed=args.seed,
        fixed_split=args.split,
        external_sources=args.external,
    )
