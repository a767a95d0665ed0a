"""The outputs that identify images: `predictions.csv` and the HTML report."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from markupsafe import Markup

from cxr_demo import Analyzer, Result
from cxr_demo.labels import MODEL_DISPLAY_NAMES, MODEL_NAMES, NORMAL_LABEL
from cxr_demo.models.metrics import Metrics
from cxr_demo.reporting import messages
from cxr_demo.reporting.csv_export import format_csv_line
from cxr_demo.reporting.evidence import render_evidence
from cxr_demo.reporting.html import encode_data_url, render_template
from cxr_demo.reporting.metric_formatting import get_true_label_name

from ..datasets.manifest import NOT_FRONTAL_LABEL
from .predictions import Sample

ERRORS_PER_KIND = 4
_THUMBNAIL_SIZE = (360, 360)


@dataclass(frozen=True)
class _ErrorCase:
    heading: str
    panels: dict[str, str]  # data URLs by caption


def format_predictions_csv(samples: Sequence[Sample], metrics: Metrics) -> str:
    """Return one row per image. The text starts with a byte-order mark, which Excel needs."""
    classes, findings = metrics.classes, list(metrics.finding_thresholds)
    fields = ["label", "inconclusive", *(f"p_{label}" for label in classes)]
    header = ["file", "true_label", "split", "source", "patient", "status", "message"]
    header += [f"{name}_{field}" for name in MODEL_NAMES for field in fields]
    header += [f"finding_{name}" for name in findings]
    lines = [header]
    for sample in samples:
        row = sample.row
        cells = [str(row.image), row.label, row.split, row.source, row.patient]
        cells += [sample.status, sample.message]
        if sample.status == "ok":
            for prediction in sample.predictions.values():
                cells += [str(prediction.label), str(prediction.inconclusive).lower()]
                cells += [f"{probability:.6f}" for probability in prediction.probabilities]
            cells += [f"{sample.findings[name]:.6f}" for name in findings]
        lines.append(cells + [""] * (len(header) - len(cells)))
    return "\ufeff" + "".join(map(format_csv_line, lines))


def select_worst_errors(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """Return the W-Net's most confident wrong top labels, by kind of error."""
    errors: dict[str, list[Sample]] = {"Misses": [], "False alarms": [], "Wrong class": []}
    for sample in sorted(samples, key=lambda s: -s.predictions["wnet"].probabilities.max()):
        prediction = sample.predictions["wnet"]
        if sample.status != "ok" or prediction.is_correct or sample.row.label == NOT_FRONTAL_LABEL:
            continue
        if NORMAL_LABEL in (prediction.label, sample.row.label):
            errors["Misses" if prediction.label == NORMAL_LABEL else "False alarms"].append(sample)
        else:
            errors["Wrong class"].append(sample)
    return {kind: group[:ERRORS_PER_KIND] for kind, group in errors.items() if group}


def render_report(analyzer: Analyzer, metrics: Metrics, samples: Sequence[Sample]) -> str:
    """Return a self-contained HTML page. It embeds the X-rays of the worst errors."""
    error_cases = {}
    for kind, group in select_worst_errors(samples).items():
        results = analyzer.analyze_many(sample.row.image for sample in group)
        error_cases[kind] = [
            _build_error_case(sample, result, metrics.classes)
            for sample, result in zip(group, results, strict=True)
        ]
    return render_template(
        "evidence_report.html",
        disclaimer=messages.NOT_FOR_DIAGNOSIS,
        version=metrics.version,
        date=date.today().isoformat(),
        unreadable_samples=[sample for sample in samples if sample.status == "error"],
        evidence=Markup(render_evidence(metrics, is_expanded=True)),
        error_cases=error_cases,
    )


def _build_error_case(sample: Sample, result: Result, classes: Sequence[str]) -> _ErrorCase:
    true_label, panels = sample.row.label, {}
    if result.film:
        image = result.film.copy()
        image.thumbnail(_THUMBNAIL_SIZE)
        panels[f"True label: {get_true_label_name(true_label, classes)}"] = encode_data_url(image)
        for name, prediction in result.models.items():
            probability = messages.format_probability(prediction.probabilities[prediction.label])
            caption = (
                f"{MODEL_DISPLAY_NAMES[name]}: "
                f"{messages.get_class_display_name(prediction.label, classes)}, {probability}"
                f"{', inconclusive' if prediction.inconclusive else ''}"
            )
            panels[caption] = encode_data_url(prediction.render_overlay(image))
    return _ErrorCase(str(sample.row.image), panels)
