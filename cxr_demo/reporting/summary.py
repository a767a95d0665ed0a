"""The text and numbers that the templates show for one result."""

from dataclasses import dataclass

from cxr_demo.analyzer import Analyzer
from cxr_demo.labels import MODEL_DISPLAY_NAMES
from cxr_demo.reporting import messages
from cxr_demo.reporting.metric_summary import describe_track_record
from cxr_demo.results import Result


@dataclass(frozen=True)
class Bar:
    """One row of a bar list. `value` and `threshold` are in [0, 1]."""

    key: str
    title: str
    value: float
    text: str
    threshold: float | None = None

    @property
    def is_flagged(self) -> bool:
        return self.threshold is not None and self.value >= self.threshold


@dataclass(frozen=True)
class ModelSummary:
    """One model's part of a `ResultSummary`."""

    name: str
    title: str
    verdict: str
    verdict_probability: str  # empty if the verdict is inconclusive
    tone: str
    probabilities: list[Bar]
    opaque_fractions: list[Bar]
    explanation: str
    track_record: str  # empty if it was not measured on enough images


@dataclass(frozen=True)
class ResultSummary:
    """A result, ready for display."""

    agreement: messages.Agreement
    notes: list[str]
    models: list[ModelSummary]
    findings: list[Bar]  # the most probable first

    @property
    def flagged_findings(self) -> list[str]:
        return [bar.title for bar in self.findings if bar.is_flagged]


def summarize_result(result: Result, analyzer: Analyzer) -> ResultSummary:
    """Summarize a `result` of `analyzer` whose status is "ok"."""
    agreement = messages.describe_agreement(result, analyzer.classes)
    notes = [messages.describe_thresholds(result), result.message]
    if agreement.tone == "agree":
        shared_parts = messages.describe_shared_parts(analyzer.configs, analyzer.shares_first_stage)
        notes.insert(0, shared_parts)
    findings = [
        Bar(
            finding,
            messages.get_finding_display_name(finding),
            probability,
            messages.format_probability(probability),
            analyzer.finding_thresholds[finding],
        )
        for finding, probability in result.findings.items()
    ]
    return ResultSummary(
        agreement,
        notes=[note for note in notes if note],
        models=[_summarize_model(result, name, analyzer) for name in result.models],
        findings=sorted(findings, key=lambda bar: -bar.value),
    )


def _summarize_model(result: Result, name: str, analyzer: Analyzer) -> ModelSummary:
    prediction, classes = result.models[name], analyzer.classes
    probabilities = {
        label: Bar(
            label,
            messages.get_class_display_name(label, classes),
            probability,
            messages.format_probability(probability),
        )
        for label, probability in prediction.probabilities.items()
    }
    track_record = ""
    if result.task == "all":  # The track record is not measured for the other tasks.
        track_record = describe_track_record(
            analyzer.metrics, name, prediction.label, prediction.inconclusive
        )
    return ModelSummary(
        name=name,
        title=MODEL_DISPLAY_NAMES[name],
        verdict=messages.format_verdict(prediction, classes),
        verdict_probability="" if prediction.inconclusive else probabilities[prediction.label].text,
        tone=messages.get_verdict_tone(prediction, classes),
        probabilities=list(probabilities.values()),
        opaque_fractions=[
            Bar(lung, f"Patient's {lung}", fraction, f"{fraction:.0%}")
            for lung, fraction in prediction.opaque_fractions.items()
        ],
        explanation=messages.explain_prediction(prediction, classes),
        track_record=track_record,
    )
