"""Rasterizes the charts of `cxr_demo.reporting.charts` for the model card."""

import io
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from cxr_demo.labels import MODEL_DISPLAY_NAMES
from cxr_demo.models.metrics import Metrics, ModelMetrics
from cxr_demo.reporting.charts import FONT_SIZE, Chart
from cxr_demo.reporting.metric_formatting import SPLIT_TITLES, list_split_names

_POINTS_PER_INCH = 72  # one chart pixel is drawn as one point
_TITLE_HEIGHT, _MARGIN = 48, 14
_HORIZONTAL_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


def render_chart_grid(
    metrics: Metrics, build_chart: Callable[[Metrics, ModelMetrics], Chart]
) -> bytes:
    """Return a PNG file of one kind of chart, with a row per split and a column per model."""
    split_names = list_split_names(metrics)
    charts = {
        f"{display_name}, {SPLIT_TITLES[split_name].lower()}": build_chart(
            metrics, metrics.splits[split_name].models[name]
        )
        for split_name in split_names
        for name, display_name in MODEL_DISPLAY_NAMES.items()
    }
    width = max(chart.width for chart in charts.values()) + 2 * _MARGIN
    height = max(chart.height for chart in charts.values()) + _TITLE_HEIGHT + _MARGIN
    figure = Figure((2 * width / _POINTS_PER_INCH, len(split_names) * height / _POINTS_PER_INCH))
    figure.subplots_adjust(0, 0, 1, 1, wspace=0, hspace=0)
    grid = figure.subplots(len(split_names), 2, squeeze=False)
    for axes, (heading, chart) in zip(grid.flat, charts.items(), strict=True):
        axes.set(xlim=(-_MARGIN, width - _MARGIN), ylim=(height - _TITLE_HEIGHT, -_TITLE_HEIGHT))
        axes.set_axis_off()
        axes.text(0, -6, f"{heading}\n{chart.title}", size=FONT_SIZE, weight="bold", va="bottom")
        _draw_chart(axes, chart)
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=100)
    return stream.getvalue()


def _draw_chart(axes: Axes, chart: Chart) -> None:
    for square in chart.squares:
        corner, size = (square.x, square.y), square.size
        axes.add_patch(Rectangle(corner, size, size, fc=square.color, alpha=square.opacity))
    for line in chart.lines:
        dashes = [length / line.width for length in line.dashes]  # Matplotlib scales by the width
        axes.plot(*zip(*line.points, strict=True), color=line.color, lw=line.width, dashes=dashes)
    for text in chart.texts:
        axes.text(
            text.x,
            text.y,
            text.content,
            size=FONT_SIZE - 1,  # Matplotlib's font is wider than a browser's
            ha=_HORIZONTAL_ALIGNMENTS[text.anchor],
            va="center",
            rotation=90 * text.is_vertical,
            rotation_mode="anchor",
            parse_math=False,
        )
