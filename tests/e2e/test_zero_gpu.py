"""The app on ZeroGPU: the real `spaces` package against a mock scheduler."""

import base64
import http.client
import importlib.util
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests
from gradio_client import Client, handle_file

from benchmarks.app import launch_chromium, start_app, start_partial_upload
from tests.support.helpers import get_probabilities
from tests.support.processes import wait_until
from tests.support.zero_gpu_scheduler import MockScheduler

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not importlib.util.find_spec("spaces"),
    reason="needs Linux and the spaces package",
)
QUOTA_TOKEN = f"header.{base64.urlsafe_b64encode(b'{}').decode().rstrip('=')}.signature"


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with MockScheduler(tmp_path_factory.mktemp("zero_gpu")) as scheduler:
        yield scheduler


@pytest.fixture(scope="module")
def zero_gpu_app(scheduler, chest_image_path):
    command = (sys.executable, "-m", "tests.support.zero_gpu_app")
    options = ("--examples", str(chest_image_path.parent))
    with start_app(*options, env=scheduler.env, command=command) as app:
        assert len(scheduler.get_calls("/startup-report")) == 1
        yield app
        for worker in psutil.Process(app.process.pid).children():
            worker.kill()


@pytest.fixture(autouse=True)
def reset_scheduler(scheduler, zero_gpu_app):
    scheduler.calls.clear()
    scheduler.is_quota_exceeded, scheduler.reuse_worker = False, True


def list_open_files(pid):
    """Return the target of each file descriptor of a process, except the standard streams."""
    targets = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if int(link.name) > 2:
                targets.add(os.readlink(link))
    return targets


def test_both_endpoints_run_on_the_visitors_quota(
    zero_gpu_app, scheduler, analyzer, chest_image_path
):
    assert "(cuda)" in zero_gpu_app.log_path.read_text()
    headers = {"X-IP-Token": QUOTA_TOKEN}
    client = Client(zero_gpu_app.url, headers=headers, verbose=False, analytics_enabled=False)
    image_bytes = chest_image_path.read_bytes()
    results = [
        requests.post(f"{zero_gpu_app.url}/analyze", image_bytes, headers=headers).json(),
        client.predict(handle_file(chest_image_path), api_name="/analyze"),
    ]
    expected = get_probabilities(analyzer.analyze(chest_image_path))
    for result in results:
        assert get_probabilities(result) == pytest.approx(expected, abs=0.05)
    assert [call["token"] for call in scheduler.get_calls("/schedule")] == [QUOTA_TOKEN] * 2


def test_worker_inherits_no_socket_or_upload(zero_gpu_app, scheduler, chest_image_path):
    scheduler.reuse_worker = False
    server_pid, directory = zero_gpu_app.process.pid, str(zero_gpu_app.temporary_directory)
    with start_partial_upload(zero_gpu_app, "/analyze", 3 * 2**20):
        wait_until(lambda: any(directory in target for target in list_open_files(server_pid)))
        requests.post(f"{zero_gpu_app.url}/analyze", chest_image_path.read_bytes())
        (call,) = scheduler.get_calls("/allow")
        shared_files = list_open_files(call["pid"]) & list_open_files(server_pid)
    assert not [target for target in shared_files if target.startswith(("socket:", directory))]


def test_connection_closes_while_a_worker_is_alive(zero_gpu_app, scheduler, chest_image_path):
    scheduler.reuse_worker = False
    connection = http.client.HTTPConnection("127.0.0.1", zero_gpu_app.port, timeout=60)
    connection.request("POST", "/analyze", chest_image_path.read_bytes())
    assert json.load(connection.getresponse())["status"] == "ok"
    connection.sock.sendall(b"GET /robots.txt HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
    with connection.sock, connection.sock.makefile("rb") as stream:
        assert stream.read().startswith(b"HTTP/1.1 200")  # `read` returns only at end of file.


def test_exceeded_quota_is_reported(zero_gpu_app, scheduler, chest_image_path):
    scheduler.is_quota_exceeded = True
    for route, status_code in (("/analyze", 200), ("/page/comparison", 429)):
        response = requests.post(
            zero_gpu_app.url + route,
            chest_image_path.read_bytes(),
            headers={"X-IP-Token": QUOTA_TOKEN},
        )
        assert (response.status_code, response.json()["status"]) == (status_code, "error")
        assert "exceeded your ZeroGPU runs limit" in response.json()["message"]


def test_default_heatmap_needs_one_run_and_no_backward_pass(
    zero_gpu_app, scheduler, chest_image_path
):
    response = requests.post(f"{zero_gpu_app.url}/page/comparison", chest_image_path.read_bytes())
    assert response.status_code == 200, zero_gpu_app.log_path.read_text()
    assert len(scheduler.get_calls("/schedule")) == 1


def test_batch_needs_one_run(zero_gpu_app, scheduler, chest_image_path):
    files = [("file", (f"{index}.png", chest_image_path.read_bytes())) for index in range(3)]
    response = requests.post(f"{zero_gpu_app.url}/page/rows", files=files)
    assert (response.status_code, len(response.json())) == (200, 3)
    assert len(scheduler.get_calls("/schedule")) == 1


@pytest.mark.parametrize("route", ["encoder-cams?method=GradCAM", "paper"])
def test_encoder_cams_and_paper_models_run_in_their_own_worker(
    route, zero_gpu_app, scheduler, chest_image_path
):
    response = requests.post(f"{zero_gpu_app.url}/page/{route}", chest_image_path.read_bytes())
    assert response.status_code == 200, zero_gpu_app.log_path.read_text()
    assert len({call["taskId"] for call in scheduler.get_calls("/schedule")}) == 2


def test_page_forwards_the_quota_token(zero_gpu_app, scheduler, chest_image_path):
    # Stands in for the Hub's page, which embeds a Space and answers its request for headers.
    parent_frame_script = f"""
        window.supports_zerogpu_headers = true;
        window.parent = {{
          postMessage(message, origin, ports) {{
            if (message !== "zerogpu-headers") return;
            ports[0].postMessage({{ "X-IP-Token": "{QUOTA_TOKEN}" }});
          }},
        }};"""
    with launch_chromium() as browser:
        page = browser.new_page()
        page.goto(zero_gpu_app.url)
        page.wait_for_selector("#image-input", state="attached")
        page.evaluate(f"() => {{ {parent_frame_script} }}")
        page.set_input_files("#image-input", chest_image_path)
        page.wait_for_selector("#viewer[data-state=ready]")
    assert [call["token"] for call in scheduler.get_calls("/schedule")] == [QUOTA_TOKEN]
