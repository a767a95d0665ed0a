"""The Gradio app: one HTML component that holds the page, and the API endpoint."""

from typing import Any

import gradio as gr

from cxr_demo.analyzer import Analyzer
from cxr_demo.drawing.overlay import DEFAULT_OPACITY
from cxr_demo.inference import encoder_cam
from cxr_demo.io import limits
from cxr_demo.io.filesystem import IGNORED_FILE_NAMES
from cxr_demo.reporting import csv_export
from cxr_demo.reporting.evidence import render_evidence
from cxr_demo.reporting.messages import get_class_display_name
from cxr_demo.ui import api, batch_rows, page_routes, static_files, zero_gpu
from cxr_demo.ui.tasks import get_classes_by_task
from cxr_demo.ui.templating import environment
from cxr_demo.ui.uploads import UPLOAD_TTL_SECONDS

_TAB_TITLES = {"compare": "Compare", "paper": "Paper", "batch": "Batch", "evidence": "Evidence"}

# A request holds one worker thread, so a small one lets other visitors' requests interleave. On
# ZeroGPU, each request is one run of the visitor's quota, so it holds as many files as it can.
_FILES_PER_REQUEST = 4


def build_blocks(analyzer: Analyzer) -> gr.Blocks:
    """Return the app. Launch it with `get_launch_options` and `create_page_routes`."""
    script_url = f"{static_files.STATIC_URL_PATH}/main.js"
    with gr.Blocks(
        title="Chest X-ray: U-Net and W-Net", analytics_enabled=False, fill_width=True
    ) as blocks:
        gr.HTML(
            render_page(analyzer),
            js_on_load=f'import(new URL("{script_url}", document.baseURI))',
            apply_default_css=False,
        )
        api.add_gradio_endpoint(analyzer)
    return blocks


def get_launch_options() -> dict[str, Any]:
    """Return keyword arguments for `Blocks.launch`."""
    # With system fonts, the browser requests nothing from another host.
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    # --cxr-background of theme.css, for the area that the page does not cover.
    theme.set(body_background_fill="#f4f6fa", body_background_fill_dark="#090d14")
    # Gradio's API page prints snippets that fail for this endpoint, so the page has its own.
    return {"theme": theme, "head": static_files.format_head_links(), "footer_links": []}


def render_page(analyzer: Analyzer) -> str:
    """Return the HTML of all tabs."""
    classes_by_task = get_classes_by_task(analyzer.classes)
    class_names = {
        label: get_class_display_name(label, analyzer.classes) for label in analyzer.classes
    }
    script_config = {
        "classesByTask": classes_by_task,
        "csvHeaders": {
            task: csv_export.format_csv_header(classes, analyzer.finding_thresholds)
            for task, classes in classes_by_task.items()
        },
        "fileErrorMessages": page_routes.FILE_ERROR_MESSAGES,
        "filesPerRequest": (
            page_routes.MAX_FILES_PER_REQUEST if zero_gpu.is_enabled() else _FILES_PER_REQUEST
        ),
        "ignoredFileNames": sorted(IGNORED_FILE_NAMES),
        "maxBatchFiles": limits.MAX_BATCH_FILES,
        "maxFileBytes": limits.MAX_FILE_BYTES,
    }
    return environment.get_template("page.html").render(
        analyzer=analyzer,
        batch_filters=batch_rows.list_filters(analyzer.classes),
        class_names=class_names,
        default_opacity=DEFAULT_OPACITY,
        encoder_cam_titles=encoder_cam.METHOD_TITLES,
        evidence_html=render_evidence(analyzer.metrics),
        limits=limits,
        max_file_megabytes=limits.MAX_FILE_BYTES // 2**20,
        script_config=script_config,
        tab_titles=_TAB_TITLES,
        tasks={
            task: ", ".join(class_names[label] for label in classes)
            for task, classes in classes_by_task.items()
        },
        upload_ttl_seconds=UPLOAD_TTL_SECONDS,
    )
