"""The inputs, timers and table formatting that the sections of the speed benchmark share."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.app import App, start_app
from benchmarks.baseline import Baseline
from benchmarks.images import generate_files
from cxr_demo import Analyzer

Workload = Callable[[Path], object]

_FILES_PER_ROUND = 5


@dataclass(frozen=True)
class Harness:
    analyzer: Analyzer
    baseline: Baseline
    images: list[Image.Image]
    temporary_directory: Path
    repeat_count: int  # Files for each latency row.
    batch_size: int  # Files for each throughput row.

    @property
    def model_options(self) -> tuple[str, ...]:
        """The flags that make a command use the same weights and device as `analyzer`."""
        return "--weights", str(self.analyzer.weights_directory), "--device", self.analyzer.device

    def create_directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.temporary_directory))

    def write_files(self, size: int, file_format: str, count: int) -> list[Path]:
        """Write `count` distinct images into a new directory, and return their paths."""
        directory = self.create_directory()
        paths = [directory / f"{index}.{file_format.lower()}" for index in range(count)]
        contents = generate_files(self.images, size, file_format)
        for path in paths:
            path.write_bytes(next(contents))
        return paths

    def start_app(self) -> AbstractContextManager[App]:
        """Start a server with no examples, so that it downloads nothing."""
        return start_app(*self.model_options, "--examples", str(self.create_directory()))

    def measure_workloads(
        self, size: int, file_format: str, workloads: Mapping[str, Workload], count: int = 0
    ) -> dict[str, list[float]]:
        """Return each workload's milliseconds on the same `count` files (0: `repeat_count`).

        The workloads alternate every few files, so that drift in the machine's speed affects them
        equally. Each round starts with an untimed call, which warms the CPU caches.
        """
        warm_up_path, *paths = self.write_files(size, file_format, (count or self.repeat_count) + 1)
        durations: dict[str, list[float]] = {name: [] for name in workloads}
        for start in range(0, len(paths), _FILES_PER_ROUND):
            for name, workload in workloads.items():
                workload(warm_up_path)
                for path in paths[start : start + _FILES_PER_ROUND]:
                    durations[name].append(measure_milliseconds(workload, path))
        return durations


def measure_milliseconds(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return 1000 * (time.perf_counter() - start_time)


def format_durations(durations: Sequence[float]) -> str:
    """Format the median and the 95th percentile."""
    return "{:.0f} ({:.0f})".format(*np.percentile(durations, [50, 95]))


def format_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Format the ratio of the medians."""
    return f"{np.median(numerators) / np.median(denominators):.1f}"


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
