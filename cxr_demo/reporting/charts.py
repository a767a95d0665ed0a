"""The confusion matrix, ROC curves and reliability diagram, as lists of drawing primitives.

Each chart is laid out once, here. `templates/evidence_macros.html` renders it as SVG for the page
and the report, and `train.evaluation.plots` rasterizes it for the model card. Coordinates are
pixels from the top left.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Literal

from cxr_demo.models.metrics import Metrics, ModelMetrics
from cxr_demo.reporting.messages import get_class_display_name
from cxr_demo.reporting.metric_formatting import MIN_IMAGE_COUNT

FONT_SIZE = 12
# The Okabe-Ito palette, with dash patterns for readers without color vision.
_LINE_STYLES = (
    ("#2b8fd0", ()),
    ("#e69f00", (6, 2)),
    ("#009e73", (2, 2)),
    ("#cc79a7", (8, 2, 2, 2)),
    ("#d55e00", (4, 4)),
)
_GRID_COLOR = "#8a94a6"
_PLOT_LEFT, _PLOT_TOP, _PLOT_SIZE = 50, 10, 250
_CELL_SIZE, _LABEL_MARGIN, _LEGEND_ROW_HEIGHT = 36, 112, 17

Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    points: list[Point]
    color: str
    width: float = 2
    dashes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Square:
    x: float
    y: float
    size: float
    color: str
    opacity: float


@dataclass(frozen=True)
class Text:
    x: float
    y: float  # of the vertical center
    content: str
    anchor: Literal["start", "middle", "end"] = "middle"
    is_vertical: bool = False  # reads upward


@dataclass
class Chart:
    title: str
    width: int
    height: int
    squares: list[Square] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)


def build_confusion_chart(metrics: Metrics, model: ModelMetrics) -> Chart:
    """Return verdict counts by true class (rows). Format 1 has top labels, and no verdicts."""
    classes = metrics.classes
    has_verdicts = all(cohort.verdicts for cohort in model.cohorts)
    true_labels = {cohort.label for cohort in model.cohorts}
    labels = [label for label in classes if label in true_labels] + sorted(true_labels - {*classes})
    columns = [_shorten_class_name(label, classes) for label in classes]
    columns += ["Inconclusive", "Rejected"] if has_verdicts else ["Rejected"]
    chart = Chart(
        f"True class (rows) against {'verdict' if has_verdicts else 'top label'}",
        width=_LABEL_MARGIN + _CELL_SIZE * len(columns),
        height=_LABEL_MARGIN + _CELL_SIZE * len(labels),
    )
    for index, name in enumerate(columns):
        x = _LABEL_MARGIN + _CELL_SIZE * (index + 0.5)
        chart.texts.append(Text(x, _LABEL_MARGIN - 6, name, "start", is_vertical=True))
    for row_index, label in enumerate(labels):
        cohorts = [cohort for cohort in model.cohorts if cohort.label == label]
        counts = [sum(cohort.count_verdicts(name) for cohort in cohorts) for name in classes]
        if has_verdicts:
            counts.append(sum(cohort.count_inconclusive() for cohort in cohorts))
        counts.append(sum(cohort.rejected.count or 0 for cohort in cohorts))
        y = _LABEL_MARGIN + _CELL_SIZE * row_index
        name = _shorten_class_name(label, [*classes, label])
        chart.texts.append(Text(_LABEL_MARGIN - 6, y + _CELL_SIZE / 2, name, "end"))
        for index, count in enumerate(counts):
            x = _LABEL_MARGIN + _CELL_SIZE * index
            opacity = round(0.06 + 0.6 * count / sum(counts), 2)
            chart.squares.append(Square(x, y, _CELL_SIZE - 1, _LINE_STYLES[0][0], opacity))
            chart.texts.append(Text(x + _CELL_SIZE / 2, y + _CELL_SIZE / 2, str(count)))
    return chart


def build_roc_chart(metrics: Metrics, model: ModelMetrics) -> Chart:
    """Return one curve for each class with `MIN_IMAGE_COUNT` positive and negative images."""
    chart = _build_unit_axes("ROC curves", "False alarm rate", "Sensitivity")
    scores = model.get_scores()
    styles = cycle(_LINE_STYLES)
    for label, class_scores in (scores.classes if scores else {}).items():
        color, dashes = next(styles)
        caption = f"{_shorten_class_name(label, metrics.classes)}: too few images"
        y = chart.height + _LEGEND_ROW_HEIGHT / 2
        if class_scores.auc and class_scores.auc.sample_count >= MIN_IMAGE_COUNT:
            caption = (
                f"{_shorten_class_name(label, metrics.classes)}: AUC {class_scores.auc.value:.2f}, "
                f"{class_scores.image_count:,} cases"
            )
            chart.lines.append(Line(_to_pixels(class_scores.roc), color, dashes=dashes))
            chart.lines.append(Line([(20, y), (44, y)], color, dashes=dashes))
        chart.texts.append(Text(_PLOT_LEFT, y, caption, "start"))
        chart.height += _LEGEND_ROW_HEIGHT
    return chart


def build_calibration_chart(metrics: Metrics, model: ModelMetrics) -> Chart:
    """Return accuracy against confidence, for bins of at least `MIN_IMAGE_COUNT` images."""
    chart = _build_unit_axes("Calibration", "Top probability", "Share correct")
    points = _to_pixels(
        (calibration_bin.confidence, calibration_bin.accuracy)
        for calibration_bin in model.calibration.bins
        if calibration_bin.sample_count >= MIN_IMAGE_COUNT
    )
    color = _LINE_STYLES[0][0]
    chart.lines += [Line(points, color)] if points else []
    chart.squares += [Square(x - 3, y - 3, 6, color, opacity=1) for x, y in points]
    return chart


# In the order of `serialization.FIGURE_FILE_NAMES`.
CHART_BUILDERS = (build_confusion_chart, build_roc_chart, build_calibration_chart)


def _build_unit_axes(title: str, x_label: str, y_label: str) -> Chart:
    bottom, half_size = _PLOT_TOP + _PLOT_SIZE, _PLOT_SIZE / 2
    chart = Chart(title, width=_PLOT_LEFT + _PLOT_SIZE + 20, height=bottom + 42)
    chart.lines += [
        Line(_to_pixels([(0, 1), (0, 0), (1, 0)]), _GRID_COLOR, width=1),
        Line(_to_pixels([(0, 0), (1, 1)]), _GRID_COLOR, width=1, dashes=(2, 3)),
    ]
    for tick in (0, 0.5, 1):
        ((x, y),) = _to_pixels([(tick, tick)])
        chart.texts += [Text(x, bottom + 11, f"{tick}"), Text(_PLOT_LEFT - 6, y, f"{tick}", "end")]
    chart.texts += [
        Text(_PLOT_LEFT + half_size, bottom + 28, x_label),
        Text(12, _PLOT_TOP + half_size, y_label, is_vertical=True),
    ]
    return chart


def _to_pixels(points: Iterable[Point]) -> list[Point]:
    return [
        (round(_PLOT_LEFT + _PLOT_SIZE * x, 1), round(_PLOT_TOP + _PLOT_SIZE * (1 - y), 1))
        for x, y in points
    ]


def _shorten_class_name(label: str, classes: Sequence[str]) -> str:
    name = get_class_display_name(label, classes)
    return name if len(name) <= 16 else f"{name[:15]}…"
