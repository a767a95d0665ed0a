"""The routes under `/page`, which only the page's scripts call. None of them retains an image."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Literal, Self
from urllib.parse import unquote

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response
from starlette.routing import BaseRoute, Route

from cxr_demo.analyzer import Analyzer
from cxr_demo.drawing.overlay import DEFAULT_OPACITY
from cxr_demo.errors import CxrError
from cxr_demo.inference import encoder_cam
from cxr_demo.io import limits
from cxr_demo.reporting import layers
from cxr_demo.reporting.report import render_report
from cxr_demo.reporting.scene import create_scene
from cxr_demo.results import Result
from cxr_demo.ui import zero_gpu
from cxr_demo.ui.batch_rows import serialize_rows
from cxr_demo.ui.comparison import serialize_comparison
from cxr_demo.ui.examples import Examples
from cxr_demo.ui.paper import WeightSetResult, render_paper_result
from cxr_demo.ui.routes import INTERNAL_ERROR_MESSAGE, Upload, create_upload_route
from cxr_demo.ui.static_files import create_static_route

MAX_FILES_PER_REQUEST = 32

# The reasons that the page can give for sending a placeholder in place of a file.
FILE_ERROR_MESSAGES = {
    "too_large": limits.TOO_MANY_BYTES,
    "unreadable": "The file could not be read. It was moved or changed after it was selected.",
    "internal": INTERNAL_ERROR_MESSAGE,
}

Parameters = Mapping[str, str]


class DisplayOptions(BaseModel):
    """The state of the viewer's controls, from a request's query."""

    task: str = "all"
    layer: Literal["heatmap", "lesion", "none"] = "heatmap"
    label: str = ""  # empty for each model's own class
    method: str = "head"  # or a key of encoder_cam.METHOD_TITLES
    outline: bool = True
    opacity: float = Field(DEFAULT_OPACITY, ge=0, le=1)
    example: int | None = None

    @classmethod
    def parse(cls, parameters: Parameters) -> Self:
        """Validate `parameters`, or raise `CxrError`."""
        try:
            options = cls.model_validate(parameters)
        except ValidationError as error:
            detail = error.errors()[0]
            raise CxrError(f"Invalid parameter {detail['loc'][0]}: {detail['msg']}.") from None
        if options.method not in ("head", *encoder_cam.METHOD_TITLES):
            raise CxrError(f"Unknown heatmap method {options.method!r}.")
        return options


def create_page_routes(analyzer: Analyzer, examples: Examples) -> list[BaseRoute]:
    """Return the routes. On ZeroGPU, call this in the main thread before `launch`."""
    handlers = _PageHandlers(analyzer, examples)
    return [
        create_static_route(),
        create_upload_route("/page/comparison", handlers.create_comparison),
        create_upload_route("/page/encoder-cams", handlers.create_encoder_cams),
        create_upload_route("/page/report", handlers.create_report),
        create_upload_route("/page/paper", handlers.create_paper_result),
        create_upload_route("/page/rows", handlers.create_rows, MAX_FILES_PER_REQUEST),
        Route("/page/examples", handlers.list_examples),
        Route("/page/examples/{index:int}", handlers.get_example_file),
        Route("/page/examples/{index:int}/thumbnail", handlers.get_example_thumbnail),
    ]


class _PageHandlers:
    def __init__(self, analyzer: Analyzer, examples: Examples) -> None:
        self._analyzer, self._examples = analyzer, examples
        self._compute_cams = zero_gpu.wrap_gpu_function(encoder_cam.compute_encoder_cams, 30)
        # The Paper tab needs one set of demonstration weights and one set that is not.
        self._get_other_analyzer = zero_gpu.create_analyzer_loader(
            "bundled" if analyzer.is_demonstration else "bundled-paper", analyzer.device
        )

    def create_comparison(self, uploads: list[Upload], parameters: Parameters) -> Response:
        result = self._analyzer.analyze(uploads[0].stream)
        return JSONResponse(serialize_comparison(result, self._analyzer))

    def create_encoder_cams(self, uploads: list[Upload], parameters: Parameters) -> Response:
        method = DisplayOptions.parse(parameters).method
        result = _analyze_or_raise(self._analyzer, uploads[0])
        labels = dict.fromkeys(result.models, self._analyzer.classes)
        layers_by_model = self._create_heatmap_layers(self._analyzer, result, method, labels)
        return JSONResponse(
            {
                name: {layer.label: asdict(layer) for layer in model_layers}
                for name, model_layers in layers_by_model.items()
            }
        )

    def create_report(self, uploads: list[Upload], parameters: Parameters) -> Response:
        options = DisplayOptions.parse(parameters)
        result = _analyze_or_raise(self._analyzer, uploads[0], options.task)
        model_layers = self._select_layers(self._analyzer, result, options)
        scene = create_scene(result, model_layers, options.outline, options.opacity)
        example = None if options.example is None else self._examples.get_example(options.example)
        credit = example.format_credit(self._analyzer.classes) if example else ""
        return HTMLResponse(render_report(result, self._analyzer, scene, credit))

    def create_paper_result(self, uploads: list[Upload], parameters: Parameters) -> Response:
        options = DisplayOptions.parse(parameters)
        reference_analyzer, paper_analyzer = self._analyzer, self._get_other_analyzer()
        if self._analyzer.is_demonstration:
            reference_analyzer, paper_analyzer = paper_analyzer, reference_analyzer
        reference_result = _analyze_or_raise(reference_analyzer, uploads[0])
        assert reference_result.film
        # The paper's models receive the image whose orientation is already corrected.
        paper_result = paper_analyzer.analyze(reference_result.film)
        paper, reference = (
            WeightSetResult(analyzer, result, self._select_layers(analyzer, result, options))
            for analyzer, result in [
                (paper_analyzer, paper_result),
                (reference_analyzer, reference_result),
            ]
        )
        return HTMLResponse(render_paper_result(paper, reference))

    def create_rows(self, uploads: list[Upload], parameters: Parameters) -> Response:
        """Analyze the files in one batch. The field `error_<index>` marks a placeholder file."""
        results = self._analyzer.analyze_batch([upload.stream for upload in uploads])
        for index, (upload, result) in enumerate(zip(uploads, results, strict=True)):
            result.file = unquote(upload.name)
            if result.status == "error":
                reason = parameters.get(f"error_{index}", "")
                result.message = FILE_ERROR_MESSAGES.get(reason, result.message)
        return JSONResponse([serialize_rows(result, self._analyzer) for result in results])

    def list_examples(self, request: Request) -> Response:
        return JSONResponse(self._examples.serialize(self._analyzer.classes))

    def get_example_file(self, request: Request) -> Response:
        example = self._examples.get_example(request.path_params["index"])
        if not example or not example.path.is_file():
            return JSONResponse({"message": "This example is no longer available."}, 404)
        return FileResponse(example.path, headers={"Cache-Control": "no-store"})

    def get_example_thumbnail(self, request: Request) -> Response:
        example = self._examples.get_example(request.path_params["index"])
        if not example:
            return Response(status_code=404)
        return Response(example.thumbnail_jpeg, media_type="image/jpeg")

    def _select_layers(
        self, analyzer: Analyzer, result: Result, options: DisplayOptions
    ) -> dict[str, layers.Layer]:
        """Return the one layer that `options` selects for each model."""
        if not result.film or options.layer == "none":
            return dict.fromkeys(result.models, layers.EMPTY_LAYER)
        if options.layer == "lesion":
            return {
                name: layers.create_lesion_layer(prediction, result.film.size)
                for name, prediction in result.models.items()
            }
        if options.label and options.label not in result.models["wnet"].probabilities:
            raise CxrError(f"The task {result.task!r} has no class {options.label!r}.")
        labels = {name: [options.label or model.label] for name, model in result.models.items()}
        layers_by_model = self._create_heatmap_layers(analyzer, result, options.method, labels)
        return {name: layer for name, (layer,) in layers_by_model.items()}

    def _create_heatmap_layers(
        self, analyzer: Analyzer, result: Result, method: str, labels: encoder_cam.LabelsByModel
    ) -> dict[str, list[layers.Layer]]:
        if method == "head":
            title = "Grad-CAM"
            heatmaps = {name: prediction.heatmaps for name, prediction in result.models.items()}
        else:
            title = f"Encoder {encoder_cam.METHOD_TITLES[method]}"
            image_size = analyzer.configs["unet"].image_size
            heatmaps = dict(
                encoder_cam.compute_encoder_heatmaps(
                    result,
                    analyzer.weights_directory,
                    image_size,
                    method,
                    labels,
                    self._compute_cams,
                )
            )
        return {
            name: [
                layers.create_heatmap_layer(heatmaps[name][label], label, analyzer.classes, title)
                for label in model_labels
            ]
            for name, model_labels in labels.items()
        }


def _analyze_or_raise(analyzer: Analyzer, upload: Upload, task: str = "all") -> Result:
    result = analyzer.analyze(upload.stream, task=task)
    if result.status != "ok":
        raise CxrError(result.message)
    return result
