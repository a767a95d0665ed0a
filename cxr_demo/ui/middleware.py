"""ASGI middleware that limits uploads, and blocks Gradio's file and URL access."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import anyio
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxr_demo.io import limits
from cxr_demo.ui.http_errors import RequestError, create_error_response, get_file_name
from cxr_demo.ui.uploads import is_disk_nearly_full

MAX_PENDING_REQUESTS = 64
MAX_PENDING_BYTES = 512 * 2**20
MAX_BODY_BYTES = limits.MAX_FILE_BYTES + 2**16  # One file and its multipart framing.
UPLOAD_TIMEOUT_SECONDS = 20.0
MIN_UPLOAD_BYTES_PER_SECOND = 8 * 2**10
BUSY_MESSAGE = "The server is busy. Try again in a moment."
DISK_FULL_MESSAGE = "The server's disk is nearly full. Try again in a minute, or use POST /analyze."
TIMEOUT_MESSAGE = "The upload timed out. Check the network connection and try again."

_GRADIO_API_PREFIX = "/gradio_api/"
_GRADIO_CALL_ROUTES = re.compile(r"(call|run|api)/.*|queue/join")
_GRADIO_UNCHECKED_ROUTES = re.compile(
    r"upload|upload_progress|queue/(data|status)|heartbeat/.*|info/?|openapi\.json"
    r"|startup-events|app_id/?|cancel|reset/?|theme\.css"
)
_MAX_CALL_BYTES = 2**16
_NOT_AN_UPLOAD_MESSAGE = "Upload the file itself. A URL or a path on the server is not accepted."


class UploadLimitMiddleware:
    """Limit the number, size and duration of the requests that have a body, on every route.

    A request is pending from its headers until its response, so an upload in progress counts.
    The counters need no lock, because only the event loop's thread uses them.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._pending_request_count = 0
        self._pending_byte_count = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        has_body = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"
        if scope["type"] != "http" or not (has_body or scope["method"] == "POST"):
            await self._app(scope, receive, send)
            return
        try:
            self._check_admission(headers)
            with suppress(ClientDisconnect):
                await self._run_request(scope, receive, send)
        except RequestError as error:
            response = create_error_response(error.status_code, str(error), get_file_name(headers))
            await response(scope, receive, send)

    def _check_admission(self, headers: Headers) -> None:
        # `float`, because `int` rejects a string of more than 4,300 digits.
        if float(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise RequestError(413, limits.TOO_MANY_BYTES)
        if self._pending_request_count >= MAX_PENDING_REQUESTS:
            raise RequestError(503, BUSY_MESSAGE)

    async def _run_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        byte_count, is_complete = 0, False
        deadline = anyio.current_time() + UPLOAD_TIMEOUT_SECONDS

        async def receive_with_limits() -> Message:
            nonlocal byte_count, is_complete, deadline
            if is_complete:  # A streaming response is waiting for the client to disconnect.
                return await receive()
            try:
                with anyio.fail_after(deadline - anyio.current_time()):
                    message = await receive()
            except TimeoutError:
                raise RequestError(408, TIMEOUT_MESSAGE) from None
            chunk_size = len(message.get("body", b""))
            is_complete = not message.get("more_body")
            byte_count += chunk_size
            self._pending_byte_count += chunk_size
            # Data extends the deadline at the minimum rate, so a slow trickle also times out.
            deadline = min(
                deadline + chunk_size / MIN_UPLOAD_BYTES_PER_SECOND,
                anyio.current_time() + UPLOAD_TIMEOUT_SECONDS,
            )
            if byte_count > MAX_BODY_BYTES:
                raise RequestError(413, limits.TOO_MANY_BYTES)
            if self._pending_byte_count > MAX_PENDING_BYTES:
                raise RequestError(503, BUSY_MESSAGE)
            return message

        self._pending_request_count += 1
        try:
            await self._app(scope, receive_with_limits, send)
        finally:
            self._pending_request_count -= 1
            self._pending_byte_count -= byte_count


class FileAccessMiddleware:
    """Block the Gradio routes that serve a file or fetch a URL.

    A call may refer only to files in `upload_directory`. Uploads stay there until they expire,
    so new ones are refused before they fill the disk.
    """

    def __init__(self, app: ASGIApp, upload_directory: Path) -> None:
        self._app, self._upload_directory = app, upload_directory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        _, prefix, route = scope.get("path", "").partition(_GRADIO_API_PREFIX)
        if route == "upload" and is_disk_nearly_full(self._upload_directory):
            await _create_gradio_error(503, DISK_FULL_MESSAGE)(scope, receive, send)
        elif scope["type"] != "http" or not prefix or _GRADIO_UNCHECKED_ROUTES.fullmatch(route):
            await self._app(scope, receive, send)
        elif _GRADIO_CALL_ROUTES.fullmatch(route):
            await self._validate_call(scope, receive, send)
        else:
            response = _create_gradio_error(403, "This app serves no files and fetches no URLs.")
            await response(scope, receive, send)

    async def _validate_call(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = b""
        async for chunk in Request(scope, receive).stream():
            body += chunk
            if len(body) > _MAX_CALL_BYTES:
                return await _create_gradio_error(413, _NOT_AN_UPLOAD_MESSAGE)(scope, receive, send)
        try:
            call = json.loads(body or b"{}")
            is_allowed = all(map(self._is_uploaded_file, _find_paths(call)))
        except (ValueError, RecursionError):
            is_allowed = False
        if not is_allowed:
            return await _create_gradio_error(400, _NOT_AN_UPLOAD_MESSAGE)(scope, receive, send)
        body = json.dumps(_add_default_task(call)).encode()
        buffered_messages: list[Message] = [{"type": "http.request", "body": body}]

        async def replay_body() -> Message:
            return buffered_messages.pop() if buffered_messages else await receive()

        return await self._app(scope, replay_body, send)

    def _is_uploaded_file(self, path: object) -> bool:
        if not isinstance(path, str) or not os.path.isabs(path):
            return False
        real_path = Path(os.path.realpath(path))
        # Gradio would log the name of a missing file in a traceback.
        return real_path.is_relative_to(self._upload_directory) and os.path.isfile(real_path)


def _find_paths(value: object) -> Iterator[object]:
    """Yield the value of every `path` key in a decoded JSON document."""
    if isinstance(value, dict):
        if "path" in value:
            yield value["path"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _find_paths(item)


def _add_default_task(call: object) -> object:
    """Complete `{"data": [file]}`, because Gradio applies no defaults to positional arguments."""
    match call:
        case {"data": [file], **other_fields}:
            return {**other_fields, "data": [file, "all"]}
    return call


def _create_gradio_error(status_code: int, message: str) -> JSONResponse:
    """Gradio's clients read the message from `error` or from `detail`."""
    return JSONResponse({"error": message, "detail": message}, status_code)
