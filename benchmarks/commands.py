"""The duration and peak memory of whole processes, imports included. Each row is one run."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
import requests

from benchmarks.app import ROOT, get_resident_mebibytes, launch_chromium
from benchmarks.harness import Harness, print_header, print_row


def measure_command_line(harness: Harness) -> None:
    """`predict` against the baseline, and then with each optional output."""
    paths = harness.write_files(1024, "JPEG", harness.batch_size)
    subset = paths[: max(1, len(paths) // 10)]
    predict = ("-m", "cxr_demo", "predict", *harness.model_options, "--json")
    baseline, device = ("-m", "benchmarks.baseline"), harness.analyzer.device
    print_header("Command line, 1024 px JPEG", "images", "seconds", "peak MiB", "speedup")
    for title, image_count, path, options in (
        ("no heatmaps", len(paths), paths[0].parent, ()),
        ("with heatmaps", 1, paths[0], ("--overlays", harness.create_directory())),
    ):
        baseline_seconds, memory = _run_python(*baseline, path, device)
        print_row(f"baseline, {title}", f"{image_count}", f"{baseline_seconds:.1f}", memory, "")
        seconds, memory = _run_python(*predict, path, *options)
        speedup = f"{baseline_seconds / seconds:.1f}"
        print_row(f"predict, {title}", f"{image_count}", f"{seconds:.1f}", memory, speedup)
    for flag, value in {
        "--task": "two",
        "--csv": harness.create_directory() / "results.csv",
        "--masks": harness.create_directory(),
        "--overlays": harness.create_directory(),
        "--reports": harness.create_directory(),
    }.items():
        seconds, memory = _run_python(*predict, *subset, flag, value)
        print_row(f"predict {flag}", f"{len(subset)}", f"{seconds:.1f}", memory, "")


def measure_evaluate(harness: Harness) -> None:
    """`evaluate` on a table of images. The labels are arbitrary, so its scores mean nothing."""
    paths, classes = harness.write_files(224, "PNG", harness.batch_size), harness.analyzer.classes
    rows = [f"{path.name},{classes[index % len(classes)]}" for index, path in enumerate(paths)]
    table_path = paths[0].with_name("labels.csv")
    table_path.write_text("\n".join(["image,label", *rows]), "utf-8")
    options = (*harness.model_options, "--out", harness.create_directory())
    seconds, memory = _run_python("-m", "train", "evaluate", table_path, *options)
    print_header("train evaluate", "seconds", "peak MiB", "images per second")
    throughput = f"{len(paths) / seconds:.1f}"
    print_row(f"{len(paths)} images, 224 px PNG", f"{seconds:.1f}", memory, throughput)


def measure_startup(harness: Harness) -> None:
    """From starting the server to each milestone, against the imports of a typical app."""
    (path,) = harness.write_files(1024, "JPEG", 1)
    import_seconds, memory = _run_python("-c", "import torch, segmentation_models_pytorch, gradio")
    print_header("Start-up", "seconds", "MiB", "ratio to the imports")
    print_row("importing torch, smp and gradio", f"{import_seconds:.1f}", memory, "")

    def print_milestone(title: str) -> None:
        seconds, memory = time.perf_counter() - start_time, get_resident_mebibytes(app.process.pid)
        print_row(title, f"{seconds:.1f}", f"{memory}", f"{seconds / import_seconds:.2f}")

    start_time = time.perf_counter()
    with harness.start_app() as app:
        print_milestone("server listening")
        for title, route in {
            "first heatmap": "comparison",
            "first encoder CAM, which imports torch": "encoder-cams?method=GradCAM",
        }.items():
            requests.post(f"{app.url}/page/{route}", path.read_bytes()).raise_for_status()
            print_milestone(title)
    with launch_chromium() as browser:
        page = browser.new_page()
        start_time = time.perf_counter()
        with harness.start_app() as app:
            page.goto(app.url, wait_until="commit")
            page.wait_for_selector("#image-input", state="attached")
            print_milestone("page rendered in Chromium, in a second run")


def _run_python(*arguments: object) -> tuple[float, str]:
    """Return the seconds that a Python process took, and its formatted peak memory in MiB."""
    start_time, peak_memory = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak_memory = max(peak_memory, get_resident_mebibytes(process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start_time, str(peak_memory)
