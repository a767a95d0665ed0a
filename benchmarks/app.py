"""Start the app in a subprocess and a browser to drive it, for the benchmarks and the tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import requests
from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).parent.parent
_STARTUP_TIMEOUT_SECONDS = 180


@dataclass
class App:
    """A running server. `temporary_directory` is its `TMPDIR`."""

    port: int
    process: subprocess.Popen[bytes]
    log_path: Path
    temporary_directory: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get_resident_mebibytes(pid: int) -> int:
    return psutil.Process(pid).memory_info().rss >> 20


@contextmanager
def start_app(
    *options: str,
    working_directory: Path = ROOT,
    env: Mapping[str, str] | None = None,
    command: Sequence[str] = (sys.executable, "app.py"),
) -> Iterator[App]:
    """Run `command` with `options` on a free port, yield when it listens, and kill it on exit."""
    with tempfile.TemporaryDirectory() as directory:
        log_path, temporary_directory = Path(directory, "log"), Path(directory, "tmp")
        temporary_directory.mkdir()
        port = find_free_port()
        with log_path.open("wb") as log_file:
            process = subprocess.Popen(
                [*command, "--port", str(port), *options],
                cwd=working_directory,
                env={**os.environ, "TMPDIR": str(temporary_directory), **(env or {})},
                stdout=log_file,
                stderr=log_file,
            )
        try:
            deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
            while "Running on" not in log_path.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The app did not start:\n{log_path.read_text()}")
                time.sleep(0.02)
            yield App(port, process, log_path, temporary_directory)
        finally:
            process.kill()
            process.wait()


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Yield the system's Chromium if there is one, and otherwise Playwright's."""
    executables = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=next(filter(None, executables), None))


def call_gradio_api(app: App, path: Path, *arguments: str) -> dict[str, Any]:
    """Return the result of Gradio's `/analyze`, by its three requests: upload, call and fetch."""
    api_url = f"{app.url}/gradio_api"
    with requests.Session() as session:
        files = {"files": (path.name, path.read_bytes())}
        (upload_path,) = session.post(f"{api_url}/upload", files=files).json()
        body: Any = {
            "data": [{"path": upload_path, "meta": {"_type": "gradio.FileData"}}, *arguments]
        }
        event_id = session.post(f"{api_url}/call/analyze", json=body).json()["event_id"]
        event_stream = session.get(f"{api_url}/call/analyze/{event_id}").text
    (result,) = json.loads(event_stream.rpartition("\ndata: ")[2])
    return result


def start_partial_upload(app: App, route: str, byte_count: int) -> socket.socket:
    """Return an open connection that has sent only `byte_count` bytes of a multipart upload."""
    connection = socket.create_connection(("127.0.0.1", app.port))
    connection.sendall(
        f"POST {route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {byte_count + 10**6}\r\n"
        "Content-Type: multipart/form-data; boundary=b\r\n\r\n--b\r\n"
        'Content-Disposition: form-data; name="files"; filename="a"\r\n\r\n'.encode()
        + bytes(byte_count)
    )
    return connection
