"""The HTTP API and the privacy guarantees of a running server."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
import requests
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from benchmarks.app import call_gradio_api, start_app, start_partial_upload
from benchmarks.images import encode_dicom
from cxr_demo.io import limits
from cxr_demo.labels import TASKS
from cxr_demo.ui.middleware import MAX_PENDING_REQUESTS
from tests.support.http_server import LoopbackServer, RequestHandler
from tests.support.processes import ROOT, wait_until


@pytest.fixture(scope="module")
def gradio_client(app):
    return Client(app.url, verbose=False, analytics_enabled=False)


@pytest.fixture
def file_server(chest_image_path):
    """A second loopback server, which records the paths requested from it."""

    class FileHandler(RequestHandler):
        def do_GET(self):
            self.server.requested_paths.append(self.path)
            self.send_content(chest_image_path.read_bytes())

    with LoopbackServer(FileHandler) as server:
        server.requested_paths = []
        yield server


def test_calls_without_a_task_match_the_python_api(app, gradio_client, analyzer, chest_image_path):
    expected = analyzer.analyze(chest_image_path, "chest.png").to_dict()
    image_bytes, url = chest_image_path.read_bytes(), f"{app.url}/analyze"
    assert requests.post(url, image_bytes, headers={"X-File-Name": "chest.png"}).json() == expected
    assert requests.post(url, files={"file": ("chest.png", image_bytes)}).json() == expected
    assert gradio_client.predict(handle_file(chest_image_path), api_name="/analyze") == expected
    assert gradio_client.predict(file=handle_file(chest_image_path)) == expected
    assert call_gradio_api(app, chest_image_path) == expected


@pytest.mark.parametrize("task", TASKS)
def test_task_parameter_matches_the_python_api(
    task, app, gradio_client, analyzer, chest_image_path
):
    expected = analyzer.analyze(chest_image_path, "chest.png", task=task).to_dict()
    files, url = {"file": ("chest.png", chest_image_path.read_bytes())}, f"{app.url}/analyze"
    assert requests.post(url, files=files, params={"task": task}).json() == expected
    assert requests.post(url, files=files, data={"task": task}).json() == expected
    assert gradio_client.predict(handle_file(chest_image_path), task=task) == expected
    assert call_gradio_api(app, chest_image_path, task) == expected


def test_unknown_task_is_rejected(app, gradio_client, chest_image_path):
    response = requests.post(f"{app.url}/analyze?task=five", chest_image_path.read_bytes())
    assert (response.status_code, response.json()["status"]) == (400, "error")
    assert "five" in response.json()["message"]
    with pytest.raises(AppError, match="five"):
        gradio_client.predict(handle_file(chest_image_path), task="five")


def test_unreadable_file_is_an_error_result_with_http_200(app):
    response = requests.post(f"{app.url}/analyze", b"not an image")
    assert (response.status_code, response.json()["status"]) == (200, "error")


@pytest.mark.parametrize(
    ("document", "heading"), [("README.md", "From a program"), ("docs/server.md", "HTTP API")]
)
def test_documented_examples_run(document, heading, app, chest_image_path, tmp_path):
    text = (ROOT / document).read_text("utf-8")
    section = text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    code_blocks = re.findall(r"```(python|sh)\n(.*?)```", section, re.S)
    assert {language for language, _ in code_blocks} == {"python", "sh"}
    for language, code in code_blocks:
        for file_name in re.findall(r"\w+\.(?:dcm|png|jpg)", code):
            shutil.copy(chest_image_path, tmp_path / file_name)
        interpreter = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
        process = subprocess.run(
            [*interpreter, code.replace("http://127.0.0.1:7860", app.url)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        assert process.returncode == 0, process.stderr
        assert "covid" in process.stdout, code


@pytest.mark.parametrize("route", ["call/analyze", "call/v2/analyze", "queue/join", "run/analyze"])
def test_url_or_server_path_is_rejected(route, app, file_server, chest_image_path):
    for path in (f"{file_server.url}/image.png", str(chest_image_path), "README.md"):
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        body = {"data": [file], "file": file, "fn_index": 0, "session_hash": "s"}
        response = requests.post(f"{app.url}/gradio_api/{route}", json=body)
        assert response.status_code == 400
        assert response.json()["error"].startswith("Upload the file itself")
    assert file_server.requested_paths == []


def test_uploads_and_urls_are_not_served(app, file_server):
    (path,) = requests.post(f"{app.url}/gradio_api/upload", files={"files": b"image"}).json()
    url = f"{file_server.url}/image.png"
    for route in (f"file={path}", f"file/{path}", f"file={url}", f"proxy={url}"):
        assert requests.get(f"{app.url}/gradio_api/{route}").status_code == 403
    assert file_server.requested_paths == []


def test_streamed_body_is_rejected_before_it_ends(app):
    connection = http.client.HTTPConnection("127.0.0.1", app.port, timeout=10)
    connection.putrequest("POST", "/analyze")
    connection.putheader("Transfer-Encoding", "chunked")
    connection.endheaders()
    for _ in range(limits.MAX_FILE_BYTES // 2**20 + 1):  # The terminating chunk is never sent.
        connection.send(b"100000\r\n" + bytes(2**20) + b"\r\n")
    with connection.sock, connection.getresponse() as response:
        assert (response.status, json.load(response)["message"]) == (413, limits.TOO_MANY_BYTES)


@pytest.mark.parametrize("route", ["/analyze", "/gradio_api/upload"])
def test_stalled_uploads_fill_the_queue_until_they_disconnect(route, app):
    def get_status_code():
        return requests.post(f"{app.url}/analyze", b"image").status_code

    with ExitStack() as stack:
        for _ in range(MAX_PENDING_REQUESTS):
            stack.enter_context(start_partial_upload(app, route, 100))
        assert requests.get(f"{app.url}/config").ok
        wait_until(lambda: get_status_code() == 503)
    wait_until(lambda: get_status_code() == 200)
    assert "Traceback" not in app.log_path.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX signals and /proc")
@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_server_is_private_and_deletes_uploads_on_exit(signal_name, chest_image, tmp_path):
    dicom_path, signal_number = tmp_path / "Zebedee.dcm", getattr(signal, signal_name)
    fields = {"PatientName": "Zebedee", "SpecificCharacterSet": "ISO_IR 100"}
    # pydicom quotes an unknown character set in a warning.
    content = encode_dicom(np.asarray(chest_image), **fields).replace(b"ISO_IR 100", b"Zebedee   ")
    dicom_path.write_bytes(content)
    # A child process inherits an ignored signal, as under `nohup`, but not a handler.
    previous_handler = signal.signal(signal_number, signal.default_int_handler)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal_number, previous_handler)
        app = stack.enter_context(start_app("--device", "cpu", "--examples", str(tmp_path)))
        process = psutil.Process(app.process.pid)
        assert {connection.laddr.ip for connection in process.net_connections()} == {"127.0.0.1"}
        assert call_gradio_api(app, dicom_path)["status"] == "ok"
        for route in ("comparison", "report"):
            response = requests.post(f"{app.url}/page/{route}", content)
            assert response.ok and "Zebedee" not in response.text
        assert not [region for region in process.memory_maps() if "libtorch" in region.path]
        assert list(app.temporary_directory.rglob("Zebedee.dcm"))

        app.process.send_signal(signal_number)
        assert app.process.wait(30) == (130 if signal_name == "SIGINT" else 0)
        assert not list(app.temporary_directory.rglob("Zebedee.dcm"))
        assert "Zebedee" not in app.log_path.read_text()
