"""Sentences computed from `metrics.json`. Each is omitted where its sample is too small."""

from collections.abc import Callable, Iterable, Sequence

from cxr_demo.labels import MODEL_DISPLAY_NAMES, NORMAL_LABEL, TASK_CLASSES
from cxr_demo.models.metrics import Cohort, Metrics
from cxr_demo.reporting.data_sources import get_source_display_name, list_unseen_sources
from cxr_demo.reporting.messages import get_class_display_name, get_finding_display_name
from cxr_demo.reporting.metric_formatting import (
    MIN_IMAGE_COUNT,
    SPLIT_TITLES,
    format_count,
    format_difference,
    format_percent,
    list_split_names,
)

MIN_TRACK_RECORD_COUNT = 30  # of verdicts, of true cases and of other images
_FITTED_SPLITS = ("train", "val")  # used to train or calibrate, so not a track record
_PAPER_SOURCES = {"covid": "cohen", "pneumonia": "kermany", NORMAL_LABEL: "kermany"}

GLOSSARY = {
    "Verdict": "What the page shows: a class, or inconclusive if the top probability is below "
    "the model's threshold.",
    "Top label": "The most probable class, even where the verdict is inconclusive. “Called” and "
    "“named” refer to it.",
    "Abnormal": "Any class but normal.",
    "Rejected": "The input gate gave no result. In scores this counts as an error.",
    "12/47, 25.5% (15–40)": "12 of 47 images, with a 95% confidence interval: a bootstrap over "
    "patients, or Wilson's interval where the bootstrap has no width.",
    "Paired": "Both models are scored on the same resampled patients. An interval that includes "
    "zero does not show that either is better.",
    "Sensitivity, specificity": "The share of cases that are detected, and the share of other "
    "images that raise no alarm.",
    "Precision, F1": "The share of alarms that are correct, and its harmonic mean with "
    "sensitivity. Both depend on how common the class is.",
    "ROC curve, AUC": "Sensitivity against false alarms at every threshold, and the area under "
    "that curve: 0.5 is random and 1 is perfect.",
    "Calibration error": "The mean gap between the top probability and how often it is correct.",
    "Dice": "The overlap of the predicted and the drawn lungs, from 0 to 1.",
    "Pointing game": "How often a map's peak lies in a radiologist's box. The lesion map, which "
    "was trained on boxes, and the best fixed point are baselines for the heatmap.",
}


def summarize_metrics(metrics: Metrics) -> dict[str, str]:
    """Return short paragraphs by heading: which model is better, misses, and false alarms."""
    comparisons = (_compare_models(metrics, name) for name in list_split_names(metrics))
    paragraphs = {"Which model is better": " ".join(filter(None, comparisons))}
    is_unseen = bool(_list_cohorts(metrics, "wnet", unseen_only=True))
    cohorts = {name: _list_cohorts(metrics, name, is_unseen) for name in MODEL_DISPLAY_NAMES}
    if NORMAL_LABEL in metrics.classes:
        suffix = " at hospitals that training never saw" if is_unseen else ""
        paragraphs[f"Misses{suffix}"] = _describe_misses(cohorts)
        paragraphs[f"False alarms{suffix}"] = _describe_alarms(cohorts, metrics.classes, is_unseen)
    if not all(cohort.verdicts for cohort in cohorts["wnet"]):
        paragraphs["Older metrics"] = (
            "These metrics have format 1, which counts an inconclusive result as its top label. "
            "Evaluate the weights again to count verdicts."
        )
    return {heading: paragraph for heading, paragraph in paragraphs.items() if paragraph}


def list_known_failures(metrics: Metrics | None) -> list[str]:
    """Return the W-Net's worst false alarms, misses and naming errors, by collection."""
    if metrics is None:
        return []
    cohorts = _list_cohorts(metrics, "wnet", unseen_only=False)
    diseases = [label for label in metrics.classes if label != NORMAL_LABEL]
    healthy = [cohort for cohort in cohorts if cohort.label == NORMAL_LABEL]
    diseased = [cohort for cohort in cohorts if cohort.label != NORMAL_LABEL]
    error_kinds: list[tuple[str, list[Cohort], Callable[[Cohort], int]]] = [
        (
            "False alarms: the W-Net showed a disease",
            healthy,
            lambda c: c.count_verdicts(*diseases),
        ),
        ("Misses: the W-Net showed “Normal”", diseased, lambda c: c.count_verdicts(NORMAL_LABEL)),
        (
            "Wrong names: the W-Net showed another disease",
            [cohort for cohort in diseased if cohort.label in diseases],
            lambda c: c.count_verdicts(*(label for label in diseases if label != c.label)),
        ),
    ]
    failures = []
    for heading, candidates, count_errors in error_kinds:
        clauses = [
            f"{format_count(count_errors(cohort), cohort.image_count)} "
            f"{_describe_images(cohort.label, metrics.classes)} "
            f"from {get_source_display_name(cohort.source)}"
            for cohort in _sort_by_error_rate(candidates, count_errors)[:2]
        ]
        if clauses:
            failures.append(f"{heading} for {', and for '.join(clauses)}.")
    if metrics.unserved_findings:
        names = ", ".join(map(get_finding_display_name, metrics.unserved_findings)).lower()
        failures.append(f"These findings were trained but are not served: {names}.")
    return failures


def describe_track_record(
    metrics: Metrics | None, model_name: str, label: str, inconclusive: bool
) -> str:
    """State how often this model's verdict was correct in the task "all", or return "".

    A split is quoted only if it has `MIN_TRACK_RECORD_COUNT` such verdicts and, for a conclusive
    one, as many images both with and without `label`: precision says nothing otherwise.
    """
    if metrics is None:
        return ""
    clauses = []
    for split_name in list_split_names(metrics):
        model = metrics.splits[split_name].models[model_name]
        rate = model.verdict_precision.get(label)
        rate = model.inconclusive.wrong_when_marked if inconclusive else rate
        if split_name in _FITTED_SPLITS or not rate or not (scores := model.get_scores()):
            continue
        case_count = scores.classes[label].image_count
        sample_counts = [] if inconclusive else [case_count, scores.image_count - case_count]
        if min([rate.sample_count, *sample_counts]) >= MIN_TRACK_RECORD_COUNT:
            clause = f"{format_count(rate.count or 0, rate.sample_count)} times"
            clause += f" on {SPLIT_TITLES[split_name].lower()}"
            prevalence = f", of which {case_count / scores.image_count:.0%} had this label"
            clauses.append(clause if inconclusive else clause + prevalence)
    if not clauses:
        return ""
    if inconclusive:
        return f"An inconclusive result's top label was wrong {', and '.join(clauses)}."
    sentence = f"This verdict was right {'; and '.join(clauses)}."
    cohorts = _list_cohorts(metrics, model_name, unseen_only=False)
    # The worst collection, among those where confusing the verdict with the truth matters most.
    opposite = [c for c in cohorts if (c.label == NORMAL_LABEL) != (label == NORMAL_LABEL)]
    for cohort in _sort_by_error_rate(opposite, lambda c: c.count_verdicts(label))[:1]:
        counts = format_count(cohort.count_verdicts(label), cohort.image_count)
        images = _describe_images(cohort.label, metrics.classes)
        sentence += f" At worst, it was given to {counts} {images} from one collection."
    return sentence


def summarize_paper_scores(metrics: Metrics | None, model_name: str) -> list[tuple[str, str]]:
    """Return (measure, value) pairs: top-label scores on the paper's test and on healthy adults.

    The paper's test is the `test` split's COVID-19 images from Cohen's collection, with its
    pneumonia and normal images from Kermany's.
    """
    if metrics is None:
        return []
    pairs = []
    task = "three" if set(TASK_CLASSES["three"]) <= set(metrics.classes) else "two"
    if counts := _count_paper_test_results(metrics, model_name, task):
        pairs.append(
            (f"Accuracy on the paper's kind of test, {task} classes", format_count(*counts))
        )
    adults = _select_healthy(_list_cohorts(metrics, model_name, unseen_only=True), adults_only=True)
    for label, name in ((NORMAL_LABEL, "normal"), ("covid", "COVID-19")):
        if adults and label in metrics.classes:
            count = sum(cohort.top_labels[label].count or 0 for cohort in adults)
            value = format_count(count, sum(cohort.image_count for cohort in adults))
            pairs.append((f"Healthy adults at new hospitals called {name}", value))
    return pairs


def _count_paper_test_results(
    metrics: Metrics, model_name: str, task: str
) -> tuple[int, int] | None:
    tasks = metrics.splits["test"].models[model_name].tasks if "test" in metrics.splits else {}
    if not (task_scores := tasks.get(task)):
        return None
    correct_count = image_count = 0
    for label in TASK_CLASSES[task]:
        scores = task_scores.by_source.get(_PAPER_SOURCES[label])
        if not scores or not (sensitivity := scores.classes[label].sensitivity):
            return None
        correct_count += sensitivity.count or 0
        image_count += sensitivity.sample_count
    return correct_count, image_count


def _list_cohorts(metrics: Metrics, model_name: str, unseen_only: bool) -> list[Cohort]:
    cohorts = []
    for split_name, split in metrics.splits.items():
        sources = list_unseen_sources(metrics, split_name) if unseen_only else split.sources
        cohorts += [c for c in split.models[model_name].cohorts if c.source in sources]
    return cohorts


def _select_healthy(cohorts: Iterable[Cohort], adults_only: bool) -> list[Cohort]:
    return [c for c in cohorts if c.label == NORMAL_LABEL and not (adults_only and c.is_pediatric)]


def _sort_by_error_rate(
    cohorts: Iterable[Cohort], count_errors: Callable[[Cohort], int]
) -> list[Cohort]:
    """Return the cohorts that have errors and enough images, highest error rate first."""
    cohorts = [c for c in cohorts if c.image_count >= MIN_IMAGE_COUNT and count_errors(c)]
    return sorted(cohorts, key=lambda cohort: -count_errors(cohort) / cohort.image_count)


def _describe_images(label: str, classes: Sequence[str]) -> str:
    if label == NORMAL_LABEL:
        return "healthy images"
    return f"“{get_class_display_name(label, {*classes, label})}” images"


def _compare_models(metrics: Metrics, split_name: str) -> str:
    split = metrics.splits[split_name]
    unet, wnet = (split.models[name] for name in MODEL_DISPLAY_NAMES)
    measure, unet_rate, wnet_rate = "verdict", unet.verdict_accuracy, wnet.verdict_accuracy
    if not wnet_rate and (unet_scores := unet.get_scores()) and (wnet_scores := wnet.get_scores()):
        measure, unet_rate, wnet_rate = "top label", unet_scores.accuracy, wnet_scores.accuracy
    if not unet_rate or not wnet_rate or wnet_rate.sample_count < MIN_IMAGE_COUNT:
        return ""
    sentence = (
        f"On {wnet_rate.sample_count:,} {SPLIT_TITLES[split_name].lower()}, the W-Net's {measure} "
        f"is correct for {format_percent(wnet_rate.value)} and the U-Net's for "
        f"{format_percent(unet_rate.value)}."
    )
    if not (difference := split.differences.get("verdict_accuracy")):
        return sentence
    conclusion = "includes zero, so neither is shown to be better"
    if difference.low > 0 or difference.high < 0:
        conclusion = f"excludes zero, so the {'W' if difference.low > 0 else 'U'}-Net is better"
    return (
        f"{sentence} The paired difference is {format_difference(difference)} points: "
        f"its 95% interval {conclusion}."
    )


def _describe_verdict_counts(cohorts: dict[str, list[Cohort]], verdict: str, *labels: str) -> str:
    unet, wnet = (
        format_count(
            sum(cohort.count_verdicts(*labels) for cohort in cohorts[name]),
            sum(cohort.image_count for cohort in cohorts[name]),
        )
        for name in MODEL_DISPLAY_NAMES
    )
    return f"the W-Net showed {verdict} for {wnet}, and the U-Net for {unet}"


def _describe_worst_source(cohorts: list[Cohort], *labels: str) -> str:
    ranked = _sort_by_error_rate(cohorts, lambda cohort: cohort.count_verdicts(*labels))
    if len(cohorts) < 2 or not ranked:
        return ""
    counts = format_count(ranked[0].count_verdicts(*labels), ranked[0].image_count)
    return (
        f" The W-Net's worst collection is {get_source_display_name(ranked[0].source)}: {counts}."
    )


def _describe_misses(cohorts: dict[str, list[Cohort]]) -> str:
    has_covid = any(cohort.label == "covid" for cohort in cohorts["wnet"])
    cases = {
        name: [c for c in items if (c.label == "covid" if has_covid else c.label != NORMAL_LABEL)]
        for name, items in cohorts.items()
    }
    if not cases["wnet"]:
        return ""
    sentence = (
        f"Of {'COVID-19' if has_covid else 'diseased'} images, "
        f"{_describe_verdict_counts(cases, '“Normal”', NORMAL_LABEL)}."
        f"{_describe_worst_source(cases['wnet'], NORMAL_LABEL)}"
    )
    if has_covid:
        sentence += f" In all, {_describe_verdict_counts(cases, '“COVID-19”', 'covid')}."
    return sentence


def _describe_alarms(
    cohorts: dict[str, list[Cohort]], classes: Sequence[str], adults_only: bool
) -> str:
    healthy = {name: _select_healthy(items, adults_only) for name, items in cohorts.items()}
    if not healthy["wnet"]:
        return ""
    diseases = [label for label in classes if label != NORMAL_LABEL]
    sentence = (
        f"Of healthy {'adults' if adults_only else 'images'}, "
        f"{_describe_verdict_counts(healthy, 'a disease', *diseases)}."
        f"{_describe_worst_source(healthy['wnet'], *diseases)}"
    )
    if "covid" in classes:
        sentence += f" In all, {_describe_verdict_counts(healthy, '“COVID-19”', 'covid')}."
    return sentence
