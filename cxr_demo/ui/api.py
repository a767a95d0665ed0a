"""The public endpoints: `POST /analyze`, and `/analyze` in Gradio's API."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cxr_demo.analyzer import Analyzer
from cxr_demo.errors import CxrError
from cxr_demo.io.image import ImageSource
from cxr_demo.results import Result
from cxr_demo.ui import zero_gpu
from cxr_demo.ui.routes import Upload, create_upload_route, run_in_worker

_GRADIO_CONCURRENCY_LIMIT = 8


def create_analyze_route(analyzer: Analyzer) -> Route:
    """Return the route of `POST /analyze`."""

    def handle_upload(uploads: list[Upload], parameters: Mapping[str, str]) -> Response:
        (upload,) = uploads
        task = parameters.get("task", "all")
        return JSONResponse(_analyze_image(analyzer, upload.stream, upload.name, task))

    return create_upload_route("/analyze", handle_upload)


def add_gradio_endpoint(analyzer: Analyzer) -> None:
    """Register `/analyze` in Gradio's API. Call this inside `with gr.Blocks()`."""

    async def analyze(file: gr.FileData, task: str = "all") -> dict[str, Any]:
        """Classify one chest X-ray with the U-Net and the W-Net. `task` is all, three or two."""
        if not isinstance(file, dict):
            raise gr.Error("Upload the file itself.", print_exception=False)
        upload = gr.FileData.model_validate(file)
        name = upload.orig_name or Path(upload.path).name
        try:
            return await run_in_worker(lambda: _analyze_image(analyzer, upload.path, name, task))
        except CxrError as error:
            raise gr.Error(str(error), print_exception=False) from None

    gr.api(analyze, api_name="analyze", concurrency_limit=_GRADIO_CONCURRENCY_LIMIT)


def _analyze_image(analyzer: Analyzer, source: ImageSource, name: str, task: str) -> dict[str, Any]:
    try:
        return analyzer.analyze(source, name, task).to_dict()
    except gr.Error as error:  # ZeroGPU did not schedule the run.
        return Result(name, "error", zero_gpu.format_error(error)).to_dict()
