"""`metrics.json` as tables of text, for the terminal, the model card and the Evidence tab."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from cxr_demo.labels import MODEL_DISPLAY_NAMES, NORMAL_LABEL
from cxr_demo.models.metrics import (
    ABNORMAL,
    ClassScores,
    Cohort,
    Estimate,
    Metrics,
    ModelMetrics,
    Scores,
    SplitMetrics,
)
from cxr_demo.reporting.messages import get_class_display_name, get_finding_display_name
from cxr_demo.reporting.metric_formatting import (
    MISSING_VALUE,
    describe_cohort,
    format_decimal,
    format_difference,
    format_rate,
)

# The paper's accuracy on its own test set (its tables 9 and 10), by task and model.
PAPER_ACCURACY = {"two": {"unet": 0.9917, "wnet": 0.9917}, "three": {"unet": 0.97, "wnet": 0.975}}

_CohortColumns = Mapping[str, Callable[[Cohort], str]]


@dataclass
class Table:
    """A titled table. The first cell of each row is its heading."""

    title: str
    header: list[str]
    rows: list[list[str]]


def build_headline_tables(metrics: Metrics, split_name: str) -> list[Table]:
    """Return the tables that `evaluate` prints: the main figures, by collection."""
    split, classes = metrics.splits[split_name], metrics.classes
    return _drop_unmeasured(
        _build_healthy_table(split, classes),
        _build_disease_table(split, classes),
        _build_class_table(split, classes),
        _build_overall_table(split),
        _build_difference_table(split, classes),
        _build_localization_table(split, classes),
        _build_findings_table(metrics, split),
        _build_gate_table(split),
    )


def build_split_tables(metrics: Metrics, split_name: str) -> list[Table]:
    """Return every table that has a measurement for the split."""
    split, classes = metrics.splits[split_name], metrics.classes
    return build_headline_tables(metrics, split_name) + _drop_unmeasured(
        _build_outcome_table(split, classes, use_verdicts=True),
        _build_outcome_table(split, classes, use_verdicts=False),
        _build_source_table(split),
        _build_coverage_table(split, classes),
        _build_paper_table(split),
        _build_perturbation_table(split),
    )


def _drop_unmeasured(*tables: Table) -> list[Table]:
    """Remove the rows, columns and tables that hold no value."""
    measured_tables = []
    for table in tables:
        if rows := [row for row in table.rows if set(row[1:]) - {MISSING_VALUE}]:
            all_columns = zip(table.header, *rows, strict=True)
            columns = [column for column in all_columns if set(column[1:]) != {MISSING_VALUE}]
            header, *rows = map(list, zip(*columns, strict=True))
            measured_tables.append(Table(table.title, header, rows))
    return measured_tables


def _pair_cohorts(split: SplitMetrics) -> list[tuple[Cohort, Cohort]]:
    """Return the (U-Net, W-Net) results of each cohort and subgroup, by source and label.

    A subgroup that is the whole cohort, such as a collection's tuberculosis, stands for both.
    """
    unet, wnet = (split.models[name] for name in MODEL_DISPLAY_NAMES)
    whole_cohorts = {(c.source, c.label, c.image_count) for c in wnet.subgroups}
    pairs = [
        pair
        for pair in zip(unet.cohorts, wnet.cohorts, strict=True)
        if (pair[0].source, pair[0].label, pair[0].image_count) not in whole_cohorts
    ]
    pairs += zip(unet.subgroups, wnet.subgroups, strict=True)
    return sorted(pairs, key=lambda pair: (pair[0].source, pair[0].label))


def _build_cohort_table(
    title: str, pairs: Iterable[tuple[Cohort, Cohort]], classes: list[str], columns: _CohortColumns
) -> Table:
    header = [f"{column}, {model}" for column in columns for model in MODEL_DISPLAY_NAMES.values()]
    rows = [
        [describe_cohort(pair[0], classes)]
        + [format_cell(cohort) for format_cell in columns.values() for cohort in pair]
        for pair in pairs
    ]
    return Table(title, ["Collection", *header], rows)


def _sort_worst_first(pairs: Iterable[tuple[Cohort, Cohort]]) -> list[tuple[Cohort, Cohort]]:
    """Sort by how seldom the W-Net's top label is on the correct side of `normal`."""

    def get_success_rate(pair: tuple[Cohort, Cohort]) -> float:
        wnet = pair[1]
        rate = wnet.abnormal if wnet.label != NORMAL_LABEL else None
        rate = rate or wnet.top_labels.get(wnet.label)
        return rate.value if rate else 0.0

    return sorted(pairs, key=get_success_rate)


def _build_healthy_table(split: SplitMetrics, classes: list[str]) -> Table:
    pairs = _sort_worst_first(p for p in _pair_cohorts(split) if p[0].label == NORMAL_LABEL)
    columns: _CohortColumns = {
        "Called normal": lambda cohort: format_rate(cohort.top_labels.get(NORMAL_LABEL)),
        "Called COVID-19": lambda cohort: format_rate(cohort.top_labels.get("covid")),
    }
    return _build_cohort_table("Healthy images by top label, worst first", pairs, classes, columns)


def _build_disease_table(split: SplitMetrics, classes: list[str]) -> Table:
    pairs = _sort_worst_first(p for p in _pair_cohorts(split) if p[0].label != NORMAL_LABEL)
    columns: _CohortColumns = {
        "Called abnormal": lambda cohort: format_rate(cohort.abnormal),
        "Named correctly": lambda cohort: format_rate(cohort.top_labels.get(cohort.label)),
        "AUC against healthy": lambda cohort: format_decimal(cohort.auc_against_normal),
    }
    return _build_cohort_table("Diseased images by top label, worst first", pairs, classes, columns)


def _build_localization_table(split: SplitMetrics, classes: list[str]) -> Table:
    columns: _CohortColumns = {
        "Heatmap peak in a box": lambda cohort: format_rate(cohort.peak_in_box),
        "Lesion map peak in a box": lambda cohort: format_rate(cohort.lesion_peak_in_box),
        "Lung Dice": lambda cohort: format_decimal(cohort.dice),
    }
    title = "Pointing game and lung outline"
    return _build_cohort_table(title, _pair_cohorts(split), classes, columns)


def _build_outcome_table(split: SplitMetrics, classes: list[str], use_verdicts: bool) -> Table:
    rows = []
    for pair in _pair_cohorts(split):
        for model, cohort in zip(MODEL_DISPLAY_NAMES.values(), pair, strict=True):
            if rates := cohort.verdicts if use_verdicts else cohort.top_labels:
                inconclusive = cohort.inconclusive if use_verdicts else None
                cells = [*(rates[label] for label in classes), inconclusive, cohort.rejected]
                heading = f"{describe_cohort(cohort, classes)}, {model}"
                rows.append([heading, *map(format_rate, cells)])
    title = "Verdicts, as the page shows them" if use_verdicts else "Top labels, inconclusive too"
    class_names = [get_class_display_name(label, classes) for label in classes]
    return Table(title, ["Collection", *class_names, "Inconclusive", "Rejected"], rows)


def _build_coverage_table(split: SplitMetrics, classes: list[str]) -> Table:
    diseases = [label for label in classes if label != NORMAL_LABEL]
    rows = [
        [f"{describe_cohort(cohort, classes)}, {model}"]
        + [format_rate(cohort.heatmap_coverage.get(label)) for label in diseases]
        + [format_rate(cohort.heatmap_covers_lungs)]
        for pair in _pair_cohorts(split)
        for model, cohort in zip(MODEL_DISPLAY_NAMES.values(), pair, strict=True)
    ]
    class_names = [get_class_display_name(label, classes) for label in diseases]
    header = ["Collection", *class_names, "Images with half or more covered"]
    return Table("Mean share of healthy lungs under each disease's heatmap", header, rows)


def _get_accuracy(scores: Scores | None) -> Estimate | None:
    return scores.accuracy if scores else None


def _list_overall_cells(model: ModelMetrics) -> dict[str, str]:
    binary_scores, blanked = model.get_scores(ABNORMAL), model.lungs_blanked
    rates = {
        "Verdict is conclusive and correct": model.verdict_accuracy,
        "Top label is correct": _get_accuracy(model.get_scores()),
        "Top label is correct, abnormal against normal": _get_accuracy(binary_scores),
        "Inconclusive": model.inconclusive.share,
        "Top label is wrong, if inconclusive": model.inconclusive.wrong_when_marked,
        "Top label is wrong, if conclusive": model.inconclusive.wrong_otherwise,
        "Heatmap peak in a box": model.peak_in_box,
        "Lesion map peak in a box": model.lesion_peak_in_box,
        "Share of adults' drawn lungs inside the outline": model.lungs.adults_covered,
        "Accuracy on a sample, lungs intact": blanked.intact.accuracy if blanked else None,
        "The same sample, lungs blanked": blanked.blanked.accuracy if blanked else None,
    }
    decimals = {
        "Expected calibration error": model.calibration.error,
        "Lung Dice": model.lungs.dice,
        "Adults' outline area over drawn area": model.lungs.adults_area_ratio,
    } | {
        f"AUC, COVID-19 against other pneumonia within {source}": auc
        for source, auc in model.covid_against_pneumonia.items()
    }
    return {measure: format_rate(rate) for measure, rate in rates.items()} | {
        measure: format_decimal(value) for measure, value in decimals.items()
    }


def _build_overall_table(split: SplitMetrics) -> Table:
    unet, wnet = (_list_overall_cells(split.models[name]) for name in MODEL_DISPLAY_NAMES)
    rows = [[measure, unet[measure], wnet[measure]] for measure in unet]
    rows.append(["Baseline: best fixed point in a box", *[format_rate(split.best_fixed_point)] * 2])
    return Table("All collections pooled", ["Measure", *MODEL_DISPLAY_NAMES.values()], rows)


def _build_difference_table(split: SplitMetrics, classes: list[str]) -> Table:
    measures = {
        "verdict_accuracy": "Verdict is conclusive and correct",
        "accuracy": "Top label is correct",
        "abnormal_accuracy": "Top label is correct, abnormal against normal",
    }
    for label in classes:
        class_name = get_class_display_name(label, classes)
        measures[f"sensitivity:{label}"] = f"{class_name}: sensitivity"
        measures[f"auc:{label}"] = f"{class_name}: AUC × 100"
    rows = [[name, format_difference(split.differences.get(key))] for key, name in measures.items()]
    return Table("W-Net minus U-Net, paired", ["Measure", "Difference in points"], rows)


def _list_class_cells(scores: ClassScores) -> list[str]:
    rates = (scores.sensitivity, scores.specificity, scores.precision)
    return [*map(format_rate, rates), format_decimal(scores.f1), format_decimal(scores.auc)]


def _build_class_table(split: SplitMetrics, classes: list[str]) -> Table:
    entries = [(ABNORMAL, ABNORMAL, "Abnormal against normal")]
    entries += [("all", label, get_class_display_name(label, classes)) for label in classes]
    rows = [
        [f"{class_name}, {model}", *_list_class_cells(scores.classes[label])]
        for task, label, class_name in entries
        for model_name, model in MODEL_DISPLAY_NAMES.items()
        if (scores := split.models[model_name].get_scores(task))
        and scores.classes[label].image_count
    ]
    header = ["Class", "Sensitivity", "Specificity", "Precision", "F1", "AUC"]
    return Table("Each class by top label, pooled", header, rows)


def _build_source_table(split: SplitMetrics) -> Table:
    models = [split.models[name] for name in MODEL_DISPLAY_NAMES]
    scores = [task.by_source if (task := model.tasks["all"]) else {} for model in models]
    rows = [
        [source]
        + [format_rate(_get_accuracy(by_source.get(source))) for by_source in scores]
        + [format_decimal(model.calibration.error_by_source.get(source)) for model in models]
        for source in split.sources
    ]
    header = [
        f"{measure}, {model}"
        for measure in ("Top label is correct", "Calibration error")
        for model in MODEL_DISPLAY_NAMES.values()
    ]
    return Table("Accuracy and calibration by collection", ["Collection", *header], rows)


def _build_findings_table(metrics: Metrics, split: SplitMetrics) -> Table:
    rows = [
        [f"{get_finding_display_name(finding)}, {source}", str(scores.image_count)]
        + [format_decimal(scores.auc), *map(format_rate, (scores.sensitivity, scores.specificity))]
        + [format_decimal(metrics.finding_thresholds.get(finding))]
        for finding, scores_by_source in split.findings.items()
        for source, scores in scores_by_source.items()
    ]
    header = ["Finding", "Cases", "AUC", "Sensitivity", "Specificity", "Threshold"]
    return Table("Named findings by collection", header, rows)


def _build_gate_table(split: SplitMetrics) -> Table:
    gate = split.gate
    rejection_rates = {
        "Frontal chest X-rays": gate.frontal_rejected,
        "Other images": gate.non_frontal_rejected,
    } | {
        f"Other images, {name}": rate for name, rate in gate.non_frontal_rejected_by_source.items()
    }
    rows = [
        [heading, MISSING_VALUE, format_rate(rate), MISSING_VALUE]
        for heading, rate in rejection_rates.items()
    ]
    for name, variant in gate.variants.items():
        rates = (None, variant.correct) if variant.should_reject else (variant.correct, None)
        rows.append([f"Generated: {name}", *map(format_rate, (*rates, variant.correct_message))])
    return Table("Input gate", ["Input", "Accepted", "Rejected", "With the right message"], rows)


def _build_paper_table(split: SplitMetrics) -> Table:
    rows = [
        [f"{task.capitalize()} classes, {MODEL_DISPLAY_NAMES[name]}", f"{accuracy:.2%}"]
        + [format_rate(scores.accuracy)]
        for task, accuracies in PAPER_ACCURACY.items()
        for name, accuracy in accuracies.items()
        # Format 1 stored a task even if the split lacked one of its classes.
        if (scores := split.models[name].get_scores(task))
        and all(class_scores.image_count for class_scores in scores.classes.values())
    ]
    header = ["Task", "The paper, on its own test set", "These weights, on these images"]
    return Table("The paper's tasks", header, rows)


def _build_perturbation_table(split: SplitMetrics) -> Table:
    unet, wnet = (split.models[name].perturbations for name in MODEL_DISPLAY_NAMES)
    rows = [
        [name, format_rate(unet[name].same), format_rate(scores.same)]
        + [format_rate(scores.rejected_perturbed), format_rate(scores.confidently_different)]
        for name, scores in wnet.items()
    ]
    unchanged = [f"Same top label, {model}" for model in MODEL_DISPLAY_NAMES.values()]
    header = ["Copy", *unchanged, "Rejected", "Conclusive and different, W-Net"]
    return Table("Robustness to altered copies", header, rows)
