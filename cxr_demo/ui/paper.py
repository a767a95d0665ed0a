"""The Paper tab's result: one image through two sets of weights, and through the W-Net's stages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cxr_demo.analyzer import Analyzer
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.reporting import layers
from cxr_demo.reporting.metric_summary import summarize_paper_scores
from cxr_demo.reporting.scene import create_scene
from cxr_demo.reporting.summary import summarize_result
from cxr_demo.results import Result
from cxr_demo.transforms import find_content_box
from cxr_demo.ui.templating import environment


@dataclass(frozen=True)
class WeightSetResult:
    """The `result` of `analyzer`, with each model's heatmap if its status is "ok"."""

    analyzer: Analyzer
    result: Result
    heatmap_layers: Mapping[str, layers.Layer]


def render_paper_result(paper: WeightSetResult, reference: WeightSetResult) -> str:
    """Return an HTML fragment. The status of `reference.result` must be "ok"."""
    return environment.get_template("paper_result.html").render(
        paper=_get_weight_set_values(paper),
        reference=_get_weight_set_values(reference),
        pipeline=_get_pipeline_values(reference.result),
    )


def _get_weight_set_values(weight_set: WeightSetResult) -> dict[str, Any]:
    analyzer, result = weight_set.analyzer, weight_set.result
    scores: dict[str, dict[str, str]] = {}
    for name in MODEL_NAMES:
        for measure, value in summarize_paper_scores(analyzer.metrics, name):
            scores.setdefault(measure, {})[name] = value
    return {
        "is_demonstration": analyzer.is_demonstration,
        "message": result.message,
        "summary": summarize_result(result, analyzer) if result.film else None,
        "scene": create_scene(result, weight_set.heatmap_layers) if result.film else None,
        "scores": scores,
    }


def _get_pipeline_values(result: Result) -> dict[str, Any]:
    assert result.film
    prediction, image_size = result.models["wnet"], result.film.size
    input_box = find_content_box(result.film)
    roi_box = prediction.roi_box or input_box
    return {
        "has_roi": prediction.roi_box is not None,
        "input_view_box": layers.format_view_box(input_box, image_size),
        "roi_view_box": layers.format_view_box(roi_box, image_size),
        "roi_path": layers.format_box_path([roi_box], image_size),
        "lesion_layer": layers.create_lesion_layer(prediction, image_size),
    }
