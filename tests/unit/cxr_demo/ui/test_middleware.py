import json
import shutil
from types import SimpleNamespace

import anyio
import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from cxr_demo.io import limits
from cxr_demo.ui import middleware
from cxr_demo.ui.middleware import FileAccessMiddleware, UploadLimitMiddleware

pytestmark = pytest.mark.anyio
CHUNK = bytes(2**20)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def app():
    async def count_body_bytes(scope, receive, send):
        chunk_sizes = [len(chunk) async for chunk in Request(scope, receive).stream()]
        await JSONResponse({"byte_count": sum(chunk_sizes)})(scope, receive, send)

    return UploadLimitMiddleware(count_body_bytes)


class StreamingClient:
    """Sends `chunk_count` chunks with no `Content-Length`, and then waits for `finish_event`."""

    def __init__(self, chunk_count, chunk=CHUNK, delay_seconds=0, finish_event=None):
        self.chunk_count, self.chunk, self.sent_count = chunk_count, chunk, 0
        self.delay_seconds, self.finish_event = delay_seconds, finish_event
        self.messages = []

    async def post(self, app, headers=(), path="/analyze"):
        headers = [(b"transfer-encoding", b"chunked"), *headers]
        scope = {"type": "http", "method": "POST", "path": path, "headers": headers}
        await app(scope, self.receive, self.send)
        start, body = self.messages
        return start["status"], json.loads(body["body"])

    async def receive(self):
        await anyio.sleep(self.delay_seconds)
        if self.sent_count < self.chunk_count:
            self.sent_count += 1
            return {"type": "http.request", "body": self.chunk, "more_body": True}
        if self.finish_event:
            await self.finish_event.wait()
        return {"type": "http.request"}

    async def send(self, message):
        self.messages.append(message)


async def test_streamed_body_at_the_size_limit_is_accepted(app):
    response = await StreamingClient(limits.MAX_FILE_BYTES // len(CHUNK)).post(app)
    assert response == (200, {"byte_count": limits.MAX_FILE_BYTES})


async def test_streamed_body_is_rejected_as_soon_as_it_exceeds_the_size_limit(app):
    client = StreamingClient(300)
    status_code, result = await client.post(app, [(b"x-file-name", b"a%20b.png")])
    assert (status_code, result["file"], result["status"]) == (413, "a b.png", "error")
    assert result["message"] == limits.TOO_MANY_BYTES
    assert client.sent_count == limits.MAX_FILE_BYTES // len(CHUNK) + 1


@pytest.mark.parametrize("value", [b"200000000", b"9" * 5000])
async def test_declared_size_is_rejected_before_the_body_is_read(app, value):
    client = StreamingClient(1)
    status_code, _ = await client.post(app, [(b"content-length", value)])
    assert (status_code, client.sent_count) == (413, 0)


@pytest.mark.parametrize(
    ("upload_count", "chunk_count"),
    [(middleware.MAX_PENDING_REQUESTS, 1), (8, middleware.MAX_PENDING_BYTES // 8 // len(CHUNK))],
    ids=["request_count", "byte_count"],
)
async def test_uploads_in_progress_count_against_the_limits(app, upload_count, chunk_count):
    finish_event = anyio.Event()
    clients = [StreamingClient(chunk_count, finish_event=finish_event) for _ in range(upload_count)]
    async with anyio.create_task_group() as task_group:
        for client in clients:
            task_group.start_soon(client.post, app)
        await anyio.wait_all_tasks_blocked()
        status_code, result = await StreamingClient(1).post(app)
        finish_event.set()
    assert (status_code, result["message"]) == (503, middleware.BUSY_MESSAGE)
    assert {client.messages[0]["status"] for client in clients} == {200}
    assert (await StreamingClient(1).post(app))[0] == 200


async def test_stalled_upload_times_out_and_releases_its_slot(app, monkeypatch):
    monkeypatch.setattr(middleware, "MAX_PENDING_REQUESTS", 1)
    with monkeypatch.context() as patch, anyio.fail_after(10):
        patch.setattr(middleware, "UPLOAD_TIMEOUT_SECONDS", 0.02)
        status_code, result = await StreamingClient(5, finish_event=anyio.Event()).post(app)
    assert (status_code, result["message"]) == (408, middleware.TIMEOUT_MESSAGE)
    assert (await StreamingClient(1).post(app))[0] == 200


async def test_upload_below_the_minimum_rate_times_out(app, monkeypatch):
    monkeypatch.setattr(middleware, "UPLOAD_TIMEOUT_SECONDS", 0.1)
    status_code, _ = await StreamingClient(100, b"x", delay_seconds=0.01).post(app)
    assert status_code == 408


async def test_upload_above_the_minimum_rate_may_outlast_the_timeout(app, monkeypatch):
    monkeypatch.setattr(middleware, "UPLOAD_TIMEOUT_SECONDS", 0.5)
    status_code, _ = await StreamingClient(60, delay_seconds=0.01).post(app)
    assert status_code == 200


@pytest.mark.parametrize(
    ("path", "free_bytes", "total_bytes", "expected_status_code"),
    [
        ("/gradio_api/upload", 2**29, 2**40, 503),
        ("/gradio_api/upload", 2**31, 2**40, 200),
        ("/gradio_api/upload", 2**29, 2**30, 200),
        ("/analyze", 2**29, 2**40, 200),
    ],
)
async def test_stored_uploads_cannot_fill_the_disk(
    app, tmp_path, monkeypatch, path, free_bytes, total_bytes, expected_status_code
):
    usage = SimpleNamespace(free=free_bytes, total=total_bytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda directory: usage)
    status_code, _ = await StreamingClient(1).post(FileAccessMiddleware(app, tmp_path), path=path)
    assert status_code == expected_status_code
