"""`python -m train evaluate`."""

import argparse
from dataclasses import replace
from pathlib import Path

from cxr_demo.cli.parser import add_overwrite_argument
from cxr_demo.errors import CxrError
from cxr_demo.inference.devices import DEVICES

from ..datasets.importers.options import ReadOptions
from .arguments import DEFAULT_WEIGHTS_DIRECTORY, parse_non_negative_int
from .dataset_arguments import add_dataset_arguments, get_read_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `evaluate`."""
    parser.add_argument(
        "dataset",
        type=Path,
        metavar="MANIFEST_DIR_OR_TABLE",
        help="a manifest, as `import` writes; or class directories or a table, scored whole",
    )
    parser.add_argument(
        "--weights",
        default=str(DEFAULT_WEIGHTS_DIRECTORY),
        metavar="DIR_OR_HUB_ID",
        help="a directory, a Hub id, bundled or bundled-paper (default: %(default)s)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the output directory (default: beside the weights). Unless it holds weights, it "
        "also gets predictions.csv and report.html",
    )
    parser.add_argument(
        "--splits",
        nargs="+",
        choices=("train", "val", "test", "external", "left_out"),
        default=[],
        help="the splits to score (default: test external; val left_out after fit --leave-out)",
    )
    parser.add_argument(
        "--probe-images",
        type=parse_non_negative_int,
        metavar="N",
        help="images per split for the gate and robustness checks, at about 22 forward passes "
        "each; 0 skips them (default: one image in 80, up to 160)",
    )
    parser.add_argument("--device", choices=DEVICES, default="auto", help="where the models run")
    add_overwrite_argument(parser)
    add_dataset_arguments(parser)


def run_command(args: argparse.Namespace) -> int:
    """Measure both models, and write metrics.json, figures, a model card and a report."""
    from cxr_demo.analyzer import Analyzer
    from cxr_demo.io.outputs import OutputWriter
    from cxr_demo.models.metrics import UNSPLIT
    from cxr_demo.reporting.metric_summary import summarize_metrics
    from cxr_demo.reporting.metric_tables import build_headline_tables

    from ..datasets.importers.layouts import read_dataset
    from ..datasets.manifest import is_manifest, read_manifest
    from ..evaluation import outputs
    from ..evaluation.evaluator import evaluate_splits
    from ..evaluation.model_card import format_markdown_table
    from ..evaluation.selection import apply_label_map, select_splits

    options = replace(get_read_options(args), label_map={})
    has_manifest = options == ReadOptions() and is_manifest(args.dataset)
    rows = read_manifest(args.dataset) if has_manifest else read_dataset(args.dataset, options)
    rows = apply_label_map(rows, dict(args.label_map))
    analyzer = Analyzer.load(args.weights, args.device)
    directory = args.out or analyzer.weights_directory
    is_local = Path(args.weights).expanduser().resolve() == analyzer.weights_directory.resolve()
    if not args.out and not (has_manifest and is_local):
        raise CxrError(
            "Give --out, a directory for the results. They are written beside the weights only "
            "for a manifest and a local --weights directory."
        )
    # A repeated run must not read its own figures, if --out is inside the dataset.
    rows = [row for row in rows if not outputs.is_output_path(row.image, directory)]
    split_names = args.splits or ([] if has_manifest else [UNSPLIT])
    rows_by_split = select_splits(rows, analyzer.configs, split_names)

    file_names = list(outputs.METRICS_FILE_NAMES)
    writes_image_files = not outputs.is_weights_directory(directory)
    if writes_image_files:
        file_names += [outputs.PREDICTIONS_FILE_NAME, outputs.REPORT_FILE_NAME]
    writer = OutputWriter("evaluate", args.overwrite)
    writer.check_paths(*(directory / name for name in file_names))
    if not args.overwrite:
        outputs.check_no_results_lost(directory, analyzer.version, rows_by_split)
    directory.mkdir(parents=True, exist_ok=True)

    metrics, samples = evaluate_splits(analyzer, rows_by_split, args.probe_images)
    outputs.write_metrics_files(metrics, analyzer.configs, directory, writer)
    if writes_image_files:
        outputs.write_image_files(analyzer, metrics, samples, directory, writer)
    for name in metrics.splits:
        tables = map(format_markdown_table, build_headline_tables(metrics, name))
        print(f"# {name}", *tables, sep="\n\n", end="\n\n")
    for heading, paragraph in summarize_metrics(metrics).items():
        print(f"{heading}. {paragraph}\n")
    print(f"Wrote {', '.join(file_names)} to {directory}")
    return int(any(sample.status == "error" for sample in samples))
