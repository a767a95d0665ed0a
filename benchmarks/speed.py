"""Time cxr-demo and the baseline on the same images, and print Markdown tables."""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks import commands, latency
from benchmarks.baseline import Baseline
from benchmarks.harness import Harness
from benchmarks.images import add_images_argument, load_chest_images
from cxr_demo import Analyzer
from cxr_demo.inference.devices import DEVICES, get_worker_count
from train.cli.arguments import parse_positive_int

_SECTIONS = {
    "python": latency.measure_python,
    "batch": latency.measure_batch,
    "features": latency.measure_features,
    "http": latency.measure_http,
    "page": latency.measure_page,
    "cli": commands.measure_command_line,
    "evaluate": commands.measure_evaluate,
    "startup": commands.measure_startup,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_images_argument(parser)
    parser.add_argument("--only", nargs="+", choices=_SECTIONS, help="default: every section")
    parser.add_argument("--weights", help="default: $CXR_DEMO_WEIGHTS, or else bundled")
    parser.add_argument("--device", choices=DEVICES, default="auto", help="default: auto")
    parser.add_argument(
        "--repeats", type=parse_positive_int, default=15, help="files per latency row (default: 15)"
    )
    parser.add_argument(
        "--batch",
        type=parse_positive_int,
        default=500,
        help="files for the sections cli and evaluate (default: 500)",
    )
    args = parser.parse_args()
    torch.set_num_threads(get_worker_count())
    analyzer = Analyzer.load(args.weights, args.device)
    images, baseline = load_chest_images(args.images, analyzer), Baseline(analyzer.device)
    print(f"{analyzer.device}, {get_worker_count()} threads. Median (95th percentile).")
    for name in args.only or _SECTIONS:
        with tempfile.TemporaryDirectory() as directory:
            harness = Harness(analyzer, baseline, images, Path(directory), args.repeats, args.batch)
            _SECTIONS[name](harness)


if __name__ == "__main__":
    main()
