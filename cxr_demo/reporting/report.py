"""The self-contained HTML report of one result."""

from datetime import datetime

from cxr_demo.analyzer import Analyzer
from cxr_demo.reporting.html import render_template
from cxr_demo.reporting.layers import create_default_layers
from cxr_demo.reporting.metric_summary import list_known_failures
from cxr_demo.reporting.scene import Scene, create_scene
from cxr_demo.reporting.summary import summarize_result
from cxr_demo.results import Result


def render_report(
    result: Result, analyzer: Analyzer, scene: Scene | None = None, caption: str = ""
) -> str:
    """Return an HTML document. It contains no file name and no DICOM field.

    Args:
        result: A result of `analyzer` whose status is "ok".
        analyzer: The source of the model version, the class names and the known failures.
        scene: The layers to draw. The default is each model's Grad-CAM for its own class.
        caption: Text to show above the result, such as an example's credit.
    """
    return render_template(
        "report.html",
        analyzer=analyzer,
        summary=summarize_result(result, analyzer),
        scene=scene or create_scene(result, create_default_layers(result, analyzer.classes)),
        task=result.task,
        caption=caption,
        created_at=datetime.now().astimezone(),
        known_failures=list_known_failures(analyzer.metrics),
    )
