"""Results as CSV. The page and the command line write the same bytes."""

import csv
import io
from collections.abc import Collection, Iterable

from cxr_demo.labels import MODEL_NAMES
from cxr_demo.reporting.messages import DEMONSTRATION_NOTICE
from cxr_demo.results import Result

_LUNG_NAMES = ("right", "left")


def format_csv_header(classes: Collection[str], findings: Collection[str] = ()) -> str:
    """Return the header line, after the byte-order mark that Excel needs to detect UTF-8.

    Args:
        classes: The classes of the task.
        findings: The findings that the weights serve.
    """
    return "\ufeff" + format_csv_line(_list_columns(classes, findings))


def format_csv_row(result: Result, classes: Collection[str], findings: Collection[str] = ()) -> str:
    """Return the line of `result` under the header that has the same `classes` and `findings`."""
    notice = DEMONSTRATION_NOTICE if result.is_demonstration and result.models else ""
    message = f"{notice} {result.message}".strip()
    cells = {"file": result.file, "status": result.status, "message": message}
    numbers = {f"finding_{name}": value for name, value in result.findings.items()}
    for model, prediction in result.models.items():
        cells[f"{model}_label"] = prediction.label
        cells[f"{model}_inconclusive"] = str(prediction.inconclusive).lower()
        for prefix, values in (
            ("p", prediction.probabilities),
            ("opaque", prediction.opaque_fractions),
        ):
            numbers |= {f"{model}_{prefix}_{name}": value for name, value in values.items()}
    cells |= {column: f"{value:.4f}" for column, value in numbers.items()}
    return format_csv_line(cells.get(column, "") for column in _list_columns(classes, findings))


def format_csv_line(cells: Iterable[str]) -> str:
    """Return one line. Every cell is quoted, since some spreadsheets also split at semicolons."""
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_ALL).writerow(map(escape_formula, cells))
    return stream.getvalue()


def _list_columns(classes: Collection[str], findings: Collection[str]) -> list[str]:
    # A class may itself be named "label", so probabilities have a prefix.
    fields = ["label", "inconclusive", *(f"p_{name}" for name in classes)]
    return [
        "file",
        "status",
        "message",
        *(f"{model}_{field}" for model in MODEL_NAMES for field in fields),
        *(f"finding_{name}" for name in findings),
        *(f"{model}_opaque_{lung}" for model in MODEL_NAMES for lung in _LUNG_NAMES),
    ]


def escape_formula(cell: str) -> str:
    """Prefix an apostrophe to a cell that a spreadsheet would evaluate as a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if is_formula else cell
