"""Where `evaluate` writes its files, and what it may replace."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from cxr_demo import Analyzer
from cxr_demo.errors import CxrError
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.metrics import Metrics
from cxr_demo.models.serialization import (
    CARD_FILE_NAME,
    CONFIG_FILE_NAME,
    FIGURE_FILE_NAMES,
    METRICS_FILE_NAME,
)
from cxr_demo.reporting.charts import CHART_BUILDERS

from ..datasets.manifest import ManifestRow
from .model_card import format_model_card
from .plots import render_chart_grid
from .predictions import Sample
from .report import format_predictions_csv, render_report

METRICS_FILE_NAMES = (METRICS_FILE_NAME, CARD_FILE_NAME, *FIGURE_FILE_NAMES)
PREDICTIONS_FILE_NAME, REPORT_FILE_NAME = "predictions.csv", "report.html"
_TUNING_SPLITS = {"train", "val", "left_out"}


def is_weights_directory(directory: Path) -> bool:
    """Return whether `directory` holds saved models, and so may be committed or pushed."""
    return any((directory / name / CONFIG_FILE_NAME).exists() for name in MODEL_NAMES)


def is_output_path(path: Path, directory: Path) -> bool:
    """Return whether `evaluate` writes `path` when its output directory is `directory`."""
    is_output_name = path.name in (*METRICS_FILE_NAMES, PREDICTIONS_FILE_NAME, REPORT_FILE_NAME)
    return is_output_name and path.parent.resolve() == directory.resolve()


def check_no_results_lost(
    directory: Path, version: str, rows_by_split: Mapping[str, Sequence[ManifestRow]]
) -> None:
    """Raise `CxrError` if `directory` has final results of weights `version` that this run lacks.

    Results on the tuning splits are not protected, so that a full run can follow a tuning run.
    """
    path = directory / METRICS_FILE_NAME
    try:
        existing = Metrics.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):  # `OutputWriter` protects foreign files
        return
    for name, split in existing.splits.items():
        missing_sources = set(split.sources) - {row.source for row in rows_by_split.get(name, ())}
        if existing.version == version and missing_sources and name not in _TUNING_SPLITS:
            raise CxrError(
                f"{path} has results that this run would lose: the split {name!r} of "
                f"{', '.join(sorted(missing_sources))}. Choose another directory with --out, "
                "or pass --overwrite."
            )


def write_metrics_files(
    metrics: Metrics, configs: Mapping[str, ModelConfig], directory: Path, writer: OutputWriter
) -> None:
    """Write `METRICS_FILE_NAMES`, which hold no pixels and no file or patient names."""
    contents = {
        METRICS_FILE_NAME: metrics.to_json().encode(),
        CARD_FILE_NAME: format_model_card(metrics, configs).encode(),
    }
    for name, build_chart in zip(FIGURE_FILE_NAMES, CHART_BUILDERS, strict=True):
        contents[name] = render_chart_grid(metrics, build_chart)
    for name, content in contents.items():
        writer.write_bytes(directory / name, content)


def write_image_files(
    analyzer: Analyzer,
    metrics: Metrics,
    samples: Sequence[Sample],
    directory: Path,
    writer: OutputWriter,
) -> None:
    """Write the predictions and the report, which hold file names and X-rays."""
    for name, text in (
        (PREDICTIONS_FILE_NAME, format_predictions_csv(samples, metrics)),
        (REPORT_FILE_NAME, render_report(analyzer, metrics, samples)),
    ):
        writer.write_bytes(directory / name, text.encode(errors="backslashreplace"))
