"""The Batch tab's rows and filters."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from cxr_demo.analyzer import Analyzer
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.reporting import csv_export, messages
from cxr_demo.results import Prediction, Result
from cxr_demo.ui.tasks import get_classes_by_task


@dataclass(frozen=True)
class BatchFilter:
    """A filter button. `label` is set if it selects the verdicts of one class."""

    key: str
    title: str
    label: str | None = None


@dataclass(frozen=True)
class Cell:
    """A table cell. `probability` is its sort key, and `tone` the CSS class of its badge."""

    text: str = ""
    probability: float | None = None
    tone: str = ""


@dataclass(frozen=True)
class BatchRow:
    """One result under one task."""

    cells: list[Cell]  # one for each column after the file name
    filters: dict[str, list[str]]  # the keys that match, by the model whose verdict is filtered
    csv: str


def list_filters(classes: Sequence[str]) -> list[BatchFilter]:
    """Return the filters in display order."""
    return [
        BatchFilter("all", "All"),
        *(
            BatchFilter(f"class:{label}", messages.get_class_display_name(label, classes), label)
            for label in classes
        ),
        BatchFilter("inconclusive", "Inconclusive"),
        BatchFilter("disagree", "Models disagree"),
        BatchFilter("rejected", "Rejected"),
        BatchFilter("error", "Errors"),
    ]


def serialize_rows(result: Result, analyzer: Analyzer) -> dict[str, dict[str, Any]]:
    """Return, by task, the JSON form of the `BatchRow` of a `result` of the task "all"."""
    return {
        task: asdict(_create_row(result.restrict_to_task(task), analyzer, task_classes))
        for task, task_classes in get_classes_by_task(analyzer.classes).items()
    }


def _create_row(result: Result, analyzer: Analyzer, task_classes: Sequence[str]) -> BatchRow:
    classes = analyzer.classes
    csv = csv_export.format_csv_row(result, task_classes, analyzer.finding_thresholds)
    if not result.models:
        cells = [Cell(result.status.capitalize(), tone="neutral"), *[Cell()] * len(classes)]
        filters = {name: ["all", result.status] for name in MODEL_NAMES}
        return BatchRow([*cells * len(MODEL_NAMES), Cell(result.message)], filters, csv)

    verdict_keys = {
        name: "inconclusive" if prediction.inconclusive else f"class:{prediction.label}"
        for name, prediction in result.models.items()
    }
    verdicts_differ = len(set(verdict_keys.values())) > 1
    common_keys = ["all", "disagree"] if verdicts_differ else ["all"]
    note = f"The models disagree. {result.message}".strip() if verdicts_differ else result.message
    cells = [cell for model in result.models.values() for cell in _create_cells(model, classes)]
    filters = {name: [*common_keys, key] for name, key in verdict_keys.items()}
    return BatchRow([*cells, Cell(note)], filters, csv)


def _create_cells(prediction: Prediction, classes: Sequence[str]) -> list[Cell]:
    tone = messages.get_verdict_tone(prediction, classes)
    cells = {
        label: Cell(messages.format_probability(probability), probability)
        for label, probability in prediction.probabilities.items()
    }
    verdict = Cell(messages.format_verdict(prediction, classes), tone=tone)
    return [verdict, *(cells.get(label, Cell()) for label in classes)]
