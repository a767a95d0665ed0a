"""`cxr-demo predict`: analyze files and directories, and stream the results."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from tqdm import tqdm

from cxr_demo.analyzer import Analyzer
from cxr_demo.cli.image_outputs import ImageOutputs
from cxr_demo.errors import CxrError
from cxr_demo.io.filesystem import resolve_path, walk_files
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import MODEL_DISPLAY_NAMES
from cxr_demo.reporting import csv_export, messages
from cxr_demo.results import Prediction, Result, get_task_classes

_COLUMN_WIDTH = 23


@dataclass(frozen=True)
class PredictOptions:
    """The parsed flags of `cxr-demo predict`."""

    weights: str | None
    device: str
    task: str
    console_format: Literal["table", "json", "csv"]
    csv_path: Path | None
    overwrite: bool
    image_outputs: ImageOutputs


def predict_files(paths: Sequence[str], options: PredictOptions) -> int:
    """Analyze every file at or below `paths`, and return how many could not be decoded."""
    writer = OutputWriter("predict", options.overwrite)
    if options.csv_path:
        writer.check_paths(options.csv_path)
    options.image_outputs.check_directories()
    input_files = _list_input_files(paths, options)
    analyzer = Analyzer.load(options.weights, options.device)
    classes = get_task_classes(options.task, analyzer.classes)
    findings = list(analyzer.finding_thresholds)
    if analyzer.is_demonstration:
        print(messages.DEMONSTRATION_NOTICE, file=sys.stderr)

    error_count = 0
    with ExitStack() as stack:
        csv_stream: BinaryIO | None = sys.stdout.buffer if options.console_format == "csv" else None
        if options.csv_path:
            csv_stream = stack.enter_context(
                stack.enter_context(writer.open_path(options.csv_path)).open("wb")
            )
        if csv_stream:
            _write_csv_line(csv_stream, csv_export.format_csv_header(classes, findings))
        if options.console_format == "table":
            print(_format_table_line(MODEL_DISPLAY_NAMES.values(), "File"))
        progress = tqdm(total=len(input_files), unit="image", leave=False, disable=None)
        stack.enter_context(progress)
        for result in analyzer.analyze_many(input_files, options.task):
            error_count += result.status == "error"
            with progress.external_write_mode():
                if csv_stream:
                    line = csv_export.format_csv_row(result, classes, findings)
                    _write_csv_line(csv_stream, line)
                if options.console_format == "json":
                    print(json.dumps(result.to_dict()), flush=True)
                elif options.console_format == "table":
                    print(_format_table_row(result, analyzer.classes), flush=True)
            options.image_outputs.save_result(result, analyzer)
            progress.update()
    return error_count


def _list_input_files(paths: Sequence[str], options: PredictOptions) -> list[str]:
    """Expand each directory, without the files that an earlier run of this command wrote there."""
    csv_path = options.csv_path and resolve_path(options.csv_path)

    def is_output(file: str) -> bool:
        is_csv = csv_path is not None and resolve_path(file) == csv_path
        return is_csv or options.image_outputs.is_output(Path(file))

    input_files = []
    for path in paths:
        files = list(walk_files(path))
        if os.path.isdir(path):
            files = [file for file in files if not is_output(file)]
        if not files:
            print(f"There are no files in {_escape_control_characters(path)}.", file=sys.stderr)
        input_files += files
    if not input_files:
        raise CxrError("There are no input files.")
    return input_files


def _write_csv_line(stream: BinaryIO, line: str) -> None:
    stream.write(line.encode(errors="backslashreplace"))  # a file name may not be valid UTF-8
    stream.flush()


def _format_table_row(result: Result, classes: Sequence[str]) -> str:
    cells = [_format_table_cell(prediction, classes) for prediction in result.models.values()]
    marks = ["Demonstration weights."] if result.is_demonstration and cells else []
    note = " ".join([*marks, result.message]).strip()
    return _format_table_line(
        cells or [result.status] * len(MODEL_DISPLAY_NAMES),
        result.file + (f"  ({note})" if note else ""),
    )


def _format_table_cell(prediction: Prediction, classes: Sequence[str]) -> str:
    verdict = messages.format_verdict(prediction, classes)
    if prediction.inconclusive:
        return verdict
    return f"{verdict} {messages.format_probability(prediction.probabilities[prediction.label])}"


def _format_table_line(cells: Iterable[str], last_cell: str) -> str:
    padded_cells = [cell.ljust(_COLUMN_WIDTH) for cell in cells]
    return _escape_control_characters(" ".join([*padded_cells, last_cell]))


def _escape_control_characters(text: str) -> str:
    """Keep a file name from moving the cursor or changing the terminal's colors."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
