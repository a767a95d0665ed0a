import gradio as gr
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.testclient import TestClient

from cxr_demo.errors import CxrError
from cxr_demo.io import limits
from cxr_demo.ui.middleware import UploadLimitMiddleware
from cxr_demo.ui.routes import INTERNAL_ERROR_MESSAGE, create_upload_route


def echo_request(uploads, parameters):
    files = [[upload.name, upload.stream.read().decode()] for upload in uploads]
    return JSONResponse({"files": files, "parameters": parameters})


def create_client(handler=echo_request, max_file_count=1):
    route = create_upload_route("/", handler, max_file_count)
    return TestClient(Starlette(routes=[route], middleware=[Middleware(UploadLimitMiddleware)]))


def test_raw_body_is_named_by_its_header():
    response = create_client().post("/?task=two", content="a", headers={"X-File-Name": "%C3%A9"})
    assert response.json() == {"files": [["é", "a"]], "parameters": {"task": "two"}}


def test_form_files_keep_their_order_and_names():
    files = [("file", ("é.png", b"a")), ("file", ("1.png", b"b"))]
    response = create_client(max_file_count=2).post("/", files=files, data={"task": "two"})
    assert response.json() == {
        "files": [["é.png", "a"], ["1.png", "b"]],
        "parameters": {"task": "two"},
    }


@pytest.mark.parametrize(
    ("request_options", "message"),
    [
        ({"files": [("file", ("a", b"a"))] * 2}, "Too many files"),
        ({"files": {"file": (None, "image.png")}}, "-F file=@"),
        ({"content": "a", "headers": {"Content-Type": "multipart/form-data"}}, "boundary"),
    ],
)
def test_invalid_form_is_rejected(request_options, message):
    response = create_client().post("/", **request_options)
    assert (response.status_code, response.json()["status"]) == (400, "error")
    assert message in response.json()["message"]


@pytest.mark.parametrize(("byte_count", "status_code"), [(10, 200), (11, 413)])
def test_file_size_limit_is_exact(byte_count, status_code, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10)
    client, content = create_client(), b"a" * byte_count
    assert client.post("/", content=content).status_code == status_code
    assert client.post("/", files={"file": content}).status_code == status_code


@pytest.mark.parametrize(
    ("error", "status_code", "message"),
    [
        (CxrError("Unknown task."), 400, "Unknown task."),
        (gr.Error("Try later.", title="Quota"), 429, "Quota: Try later."),
        (NameError("typo"), 500, INTERNAL_ERROR_MESSAGE),
    ],
)
def test_handler_error_becomes_an_error_result(error, status_code, message):
    streams = []

    def raise_error(uploads, parameters):
        streams.append(uploads[0].stream)
        raise error

    response = create_client(raise_error).post("/", files={"file": ("a.png", b"a")})
    result = response.json()
    assert (response.status_code, result["file"], result["message"]) == (
        status_code,
        "a.png",
        message,
    )
    assert streams[0].closed
