"""The latency of one image through Python, HTTP and the page."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import requests

from benchmarks.app import App, call_gradio_api, launch_chromium
from benchmarks.harness import (
    Harness,
    Workload,
    format_durations,
    format_ratio,
    measure_milliseconds,
    print_header,
    print_row,
)
from cxr_demo import Analyzer, Prediction
from cxr_demo.inference.encoder_cam import METHOD_TITLES, compute_encoder_heatmaps
from cxr_demo.io.image import load_image
from cxr_demo.reporting.report import render_report

_INTERFACE_INPUTS = ((224, "JPEG"), (1024, "PNG"), (3000, "DICOM"))
_FEATURE_INPUTS = ((224, "JPEG"), (3000, "DICOM"))
_MAX_FEATURE_REPEATS = 5
_BATCH_SIZE = 64

# Sets `window.renderMilliseconds` to a promise of the time from choosing a file to the next frame
# after its result is shown.
_RENDER_TIMER_SCRIPT = """() => {
  const viewer = document.querySelector("#viewer");
  window.renderMilliseconds = (async () => {
    await new Promise((resolve) => document.addEventListener("change", resolve, true));
    const startTime = performance.now();
    await new Promise((resolve, reject) => {
      new MutationObserver(() => {
        if (viewer.dataset.state === "ready") resolve();
        if (viewer.dataset.state === "failed") reject(new Error("The page showed no result."));
      }).observe(viewer, { attributeFilter: ["data-state"] });
    });
    await Promise.all([...viewer.querySelectorAll("img[src]")].map((image) => image.decode()));
    await new Promise(requestAnimationFrame);
    return performance.now() - startTime;
  })();
}"""


def measure_python(harness: Harness) -> None:
    """Both predictions with their heatmaps and lung masks, against the baseline's one heatmap."""
    workloads: dict[str, Workload] = {
        "baseline": harness.baseline.compute_heatmap,
        "cxr-demo": partial(_compute_heatmaps, harness.analyzer),
        "decoding alone": load_image,
    }
    print_header("Python, ms", *workloads, "speedup")
    for size in (224, 1024, 3000):
        for file_format in ("JPEG", "PNG", "DICOM"):
            count = max(1, harness.repeat_count // (2 if size == 3000 else 1))
            durations = harness.measure_workloads(size, file_format, workloads, count)
            print_row(
                f"{size} px {file_format}",
                *map(format_durations, durations.values()),
                format_ratio(durations["baseline"], durations["cxr-demo"]),
            )


def measure_batch(harness: Harness) -> None:
    """One batch of predictions with no heatmaps, which is the workload that suits a GPU."""
    paths = harness.write_files(224, "JPEG", _BATCH_SIZE)
    baseline_durations, durations = [], []
    repeat_count = 1 if harness.analyzer.device == "cpu" else harness.repeat_count
    for _ in range(1 + repeat_count):  # The first iteration is a warm-up.
        baseline_durations.append(
            measure_milliseconds(harness.baseline.classify_files, paths, _BATCH_SIZE)
        )
        durations.append(measure_milliseconds(list, harness.analyzer.analyze_many(paths)))
    print_header("Batch, ms", "baseline", "cxr-demo", "speedup")
    print_row(
        f"{_BATCH_SIZE} images, 224 px JPEG",
        format_durations(baseline_durations[1:]),
        format_durations(durations[1:]),
        format_ratio(baseline_durations[1:], durations[1:]),
    )


def measure_features(harness: Harness) -> None:
    """Each optional output in Python. Every row includes decoding and both predictions."""
    analyzer = harness.analyzer

    def read_predictions(read_output: Callable[[Prediction], object], path: Path) -> object:
        return [read_output(model) for model in analyzer.analyze(path).models.values()]

    def compute_encoder_cam(method: str, path: Path) -> object:
        result, image_size = analyzer.analyze(path), analyzer.configs["unet"].image_size
        labels = {name: [model.label] for name, model in result.models.items()}
        directory = analyzer.weights_directory
        return compute_encoder_heatmaps(result, directory, image_size, method, labels)

    paper_analyzer = Analyzer.load("bundled-paper", analyzer.device)
    workloads: dict[str, Workload] = {
        "predictions and findings": lambda path: analyzer.analyze(path).to_dict(),
        "task two": partial(analyzer.analyze, task="two"),
        "heatmaps of every class": partial(read_predictions, lambda model: dict(model.heatmaps)),
        "lesion maps, boxes and opaque fractions": partial(
            read_predictions,
            lambda model: (model.lesion_map, model.lesion_boxes, model.opaque_fractions),
        ),
        "HTML report": lambda path: render_report(analyzer.analyze(path), analyzer),
        "bundled-paper, with heatmaps": partial(_compute_heatmaps, paper_analyzer),
        **{
            f"encoder {title}": partial(compute_encoder_cam, method)
            for method, title in METHOD_TITLES.items()
        },
    }
    _print_feature_table(harness, "Features in Python, ms", workloads)


def measure_http(harness: Harness) -> None:
    """Both public endpoints against the same call in Python, and each route of the page."""
    with harness.start_app() as app, requests.Session() as session:
        post = partial(_post_file, session, app)
        workloads: dict[str, Workload] = {
            "Python": harness.analyzer.analyze,
            "POST /analyze": partial(post, "/analyze"),
            "Gradio API": partial(call_gradio_api, app),
        }
        print_header("HTTP, ms", *workloads)
        for size, file_format in _INTERFACE_INPUTS:
            durations = harness.measure_workloads(size, file_format, workloads)
            print_row(f"{size} px {file_format}", *map(format_durations, durations.values()))
        routes = {
            "POST /analyze, task two": "/analyze?task=two",
            "Compare tab: every task and layer": "/page/comparison",
            "Batch tab: one row": "/page/rows",
            "report": "/page/report",
            "Paper tab": "/page/paper",
            "encoder Grad-CAM of every class": "/page/encoder-cams?method=GradCAM",
        }
        workloads = {title: partial(post, route) for title, route in routes.items()}
        _print_feature_table(harness, "Features over HTTP, ms", workloads)


def measure_page(harness: Harness) -> None:
    """From choosing a file in Chromium until both heatmaps are drawn."""
    print_header("Page, ms", "baseline in Python", "cxr-demo in Chromium", "speedup")
    with harness.start_app() as app, launch_chromium() as browser:
        page = browser.new_page()
        page.goto(app.url)
        page.wait_for_selector("#image-input", state="attached")
        for size, file_format in _INTERFACE_INPUTS:
            baseline_durations, durations = [], []
            for path in harness.write_files(size, file_format, 2 + harness.repeat_count // 2):
                baseline_durations.append(
                    measure_milliseconds(harness.baseline.compute_heatmap, path)
                )
                page.evaluate(_RENDER_TIMER_SCRIPT)
                page.set_input_files("#image-input", path)
                durations.append(page.evaluate("window.renderMilliseconds"))
            print_row(  # The first file is a warm-up.
                f"{size} px {file_format}",
                format_durations(baseline_durations[1:]),
                format_durations(durations[1:]),
                format_ratio(baseline_durations[1:], durations[1:]),
            )


def _compute_heatmaps(analyzer: Analyzer, path: Path) -> object:
    result = analyzer.analyze(path)
    if result.status != "ok":  # A rejected image would take less time.
        raise RuntimeError(f"{path} was not analyzed: {result.message}")
    return [(model.heatmaps[model.label], model.lung_mask) for model in result.models.values()]


def _post_file(session: requests.Session, app: App, route: str, path: Path) -> None:
    session.post(app.url + route, path.read_bytes()).raise_for_status()


def _print_feature_table(harness: Harness, title: str, workloads: Mapping[str, Workload]) -> None:
    count = min(harness.repeat_count, _MAX_FEATURE_REPEATS)
    columns = [harness.measure_workloads(*inputs, workloads, count) for inputs in _FEATURE_INPUTS]
    print_header(title, *(f"{size} px {file_format}" for size, file_format in _FEATURE_INPUTS))
    for name in workloads:
        print_row(name, *(format_durations(durations[name]) for durations in columns))
