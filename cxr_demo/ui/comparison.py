"""The Compare tab's data: everything that its task, class and layer controls can show."""

from dataclasses import asdict
from typing import Any

from cxr_demo.analyzer import Analyzer
from cxr_demo.reporting import layers
from cxr_demo.reporting.scene import create_scene
from cxr_demo.reporting.summary import summarize_result
from cxr_demo.results import Result
from cxr_demo.ui.tasks import get_classes_by_task
from cxr_demo.ui.templating import environment


def serialize_comparison(result: Result, analyzer: Analyzer) -> dict[str, Any]:
    """Return the JSON that `static/compare.js` reads, for a `result` of the task "all"."""
    if not result.film:
        return {"status": result.status, "message": result.message, "image": None}
    scene = create_scene(result, {})
    return {
        "status": result.status,
        "image": scene.image_url,
        "width": scene.width,
        "height": scene.height,
        "empty_layer": asdict(layers.EMPTY_LAYER),
        "models": {
            name: {
                "outline_path": scene.outline_paths[name],
                "lesion_layer": asdict(layers.create_lesion_layer(prediction, result.film.size)),
                "heatmaps": {
                    label: asdict(layers.create_heatmap_layer(heatmap, label, analyzer.classes))
                    for label, heatmap in prediction.heatmaps.items()
                },
            }
            for name, prediction in result.models.items()
        },
        "tasks": {
            task: {"classes": classes, **_serialize_task(result.restrict_to_task(task), analyzer)}
            for task, classes in get_classes_by_task(analyzer.classes).items()
        },
    }


def _serialize_task(result: Result, analyzer: Analyzer) -> dict[str, Any]:
    summary = summarize_result(result, analyzer)
    macros: Any = environment.get_template("result_macros.html").module
    # Each key is the data-fragment attribute of the element that receives the HTML.
    fragments = {
        "agreement": macros.render_agreement(summary),
        "details": macros.render_details(summary),
    }
    for model in summary.models:
        fragments[f"{model.name}-verdict"] = macros.render_verdict(model, analyzer.is_demonstration)
        fragments[f"{model.name}-probabilities"] = macros.render_probabilities(model)
    labels = {name: prediction.label for name, prediction in result.models.items()}
    return {"fragments": fragments, "labels": labels}
