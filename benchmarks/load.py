"""Send concurrent requests to the server, and compare every result with the Python API's."""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import requests

from benchmarks.app import (
    App,
    call_gradio_api,
    get_resident_mebibytes,
    start_app,
    start_partial_upload,
)
from benchmarks.images import add_images_argument, generate_files, load_chest_images
from cxr_demo import Analyzer
from cxr_demo.ui.uploads import UPLOAD_TTL_SECONDS
from train.cli.arguments import parse_positive_int

_CLIENT_COUNT = 20
_BURST_SIZE = 200
_STALLED_UPLOAD_COUNT = 230
_FILE_COUNTS = {
    (224, "JPEG"): 50,
    (1024, "JPEG"): 25,
    (1024, "PNG"): 12,
    (3000, "DICOM"): 2,
    (6000, "JPEG"): 1,
}
_INCORRECT = "INCORRECT"


@dataclass
class LoadTest:
    """Each `run_` method prints its measurements, and returns the count of each outcome."""

    app: App
    expected_results: dict[Path, dict[str, Any]]

    def run_mixed_requests(self, request_count: int) -> Counter[str]:
        """Use both endpoints, with invalid files and dropped connections among the requests."""
        outcomes, start_time = Counter[str](), time.perf_counter()
        with ThreadPoolExecutor(_CLIENT_COUNT) as pool:
            for outcome in pool.map(self._send_random_request, range(request_count)):
                outcomes[outcome] += 1
                if outcomes.total() % max(1, request_count // 5) == 0:
                    seconds = time.perf_counter() - start_time
                    print(f"{seconds:.0f} s: {dict(outcomes)}, {self.describe_resources()}")
        return outcomes

    def run_burst(self) -> Counter[str]:
        with ThreadPoolExecutor(_BURST_SIZE) as pool:
            outcomes = Counter(pool.map(self._post_file, self._select_files(_BURST_SIZE)))
        print(f"{_BURST_SIZE} requests at once: {dict(outcomes)}")
        return outcomes

    def run_during_batch(self, batch_size: int) -> Counter[str]:
        """Measure one client's latency while another sends a batch of files in sequence."""
        outcomes, latencies = Counter[str](), list[float]()
        with ThreadPoolExecutor(1) as pool:
            batch = pool.submit(Counter[str], map(self._post_file, self._select_files(batch_size)))
            while not latencies or not batch.done():
                start_time = time.perf_counter()
                outcomes[self._post_file(self._select_files(1)[0])] += 1
                latencies.append(time.perf_counter() - start_time)
                time.sleep(0.5)
        print(f"Maximum latency during a batch of {batch_size}: {max(latencies):.2f} s")
        return outcomes + batch.result()

    def run_stalled_uploads(self) -> Counter[str]:
        """Start uploads that never finish, and wait for the server to answer each one."""
        with ExitStack() as stack:
            connections = [
                stack.enter_context(start_partial_upload(self.app, "/analyze", 4 * 2**20))
                for _ in range(_STALLED_UPLOAD_COUNT)
            ]
            resources, outcomes = self.describe_resources(), Counter[str]()
            for connection in connections:
                connection.settimeout(60)
                status_code = None
                with suppress(TimeoutError):
                    status_code = connection.recv(12)[-3:].decode()
                outcomes[f"HTTP {status_code}" if status_code else _INCORRECT] += 1
        print(f"{_STALLED_UPLOAD_COUNT} stalled uploads: {dict(outcomes)}, {resources}")
        return outcomes

    def describe_resources(self) -> str:
        file_count = sum(path.is_file() for path in self.app.temporary_directory.rglob("*"))
        return f"{get_resident_mebibytes(self.app.process.pid)} MiB, {file_count} temporary files"

    def _select_files(self, count: int) -> list[Path]:
        paths = [path for path in self.expected_results if path.name.startswith("1024-JPEG")]
        return [paths[index % len(paths)] for index in range(count)]

    def _send_random_request(self, seed: int) -> str:
        rng, paths = np.random.default_rng(seed), list(self.expected_results)
        path = paths[rng.integers(len(paths))]
        request_type = rng.choice(["post", "gradio", "disconnect"], p=[0.65, 0.3, 0.05])
        if request_type == "post":
            return self._post_file(path)
        if request_type == "gradio":
            return self._check_result(path, call_gradio_api(self.app, path))
        route = str(rng.choice(["/analyze", "/gradio_api/upload"]))
        start_partial_upload(self.app, route, 200_000).close()
        return "disconnected"

    def _post_file(self, path: Path) -> str:
        headers = {"X-File-Name": path.name}
        response = requests.post(f"{self.app.url}/analyze", path.read_bytes(), headers=headers)
        return "busy" if response.status_code == 503 else self._check_result(path, response.json())

    def _check_result(self, path: Path, result: dict[str, Any]) -> str:
        return "correct" if result == self.expected_results[path] else _INCORRECT


def write_inputs(image_directory: Path, output_directory: Path) -> dict[Path, dict[str, Any]]:
    """Write valid, truncated and non-image files, and return the expected result of each."""
    analyzer = Analyzer.load()
    images = load_chest_images(image_directory, analyzer)
    contents = {"text": b"not an image", "pdf": b"%PDF-1.7"}
    for (size, file_format), count in _FILE_COUNTS.items():
        for index, content in enumerate(islice(generate_files(images, size, file_format), count)):
            contents[f"{size}-{file_format}-{index}"] = content
        contents[f"truncated-{size}-{file_format}"] = content[: len(content) // 10]
    expected_results = {}
    for name, content in contents.items():
        (output_directory / name).write_bytes(content)
        expected_results[output_directory / name] = analyzer.analyze(content, name).to_dict()
    return expected_results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_images_argument(parser)
    parser.add_argument(
        "--requests",
        type=parse_positive_int,
        default=2000,
        help="the number of mixed requests; the batch has a quarter as many (default: 2000)",
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        expected_results = write_inputs(args.images, Path(directory))
        with start_app("--examples", tempfile.mkdtemp(dir=directory)) as app:
            load_test = LoadTest(app, expected_results)
            outcomes = load_test.run_mixed_requests(args.requests)
            cleanup_time = time.monotonic() + UPLOAD_TTL_SECONDS + 12
            outcomes += load_test.run_burst()
            outcomes += load_test.run_during_batch(args.requests // 4)
            outcomes += load_test.run_stalled_uploads()
            time.sleep(max(0, cleanup_time - time.monotonic()))
            print(f"Idle: {load_test.describe_resources()}. The log:\n{app.log_path.read_text()}")
    raise SystemExit(int(_INCORRECT in outcomes))


if __name__ == "__main__":
    main()
