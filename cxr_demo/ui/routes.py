"""POST routes that pass uploaded images to a handler in a worker thread, and retain nothing."""

import logging
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import BinaryIO, TypeVar, cast

import anyio
import gradio as gr
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from cxr_demo.errors import CxrError
from cxr_demo.inference.devices import get_worker_count
from cxr_demo.io import limits
from cxr_demo.ui import zero_gpu
from cxr_demo.ui.http_errors import RequestError, create_error_response, get_file_name

INTERNAL_ERROR_MESSAGE = (
    "Internal server error. The file is not the cause: see the server log for the traceback."
)
_MAX_IN_MEMORY_BYTES = 2**20  # A larger body is spooled to an unlinked temporary file.

_logger = logging.getLogger(__name__)
_worker_limiter = anyio.CapacityLimiter(get_worker_count())  # Waiters are served in FIFO order.

T = TypeVar("T")


@dataclass(frozen=True)
class Upload:
    """One uploaded file. `stream` is seekable, and is closed when the handler returns."""

    name: str
    stream: BinaryIO


UploadHandler = Callable[[list[Upload], Mapping[str, str]], Response]


def create_upload_route(path: str, handler: UploadHandler, max_file_count: int = 1) -> Route:
    """Return a POST route that calls `handler(uploads, parameters)` in a worker thread.

    The request body is one file, or `multipart/form-data` with 1 to `max_file_count` files.
    `parameters` holds the query parameters and the form's text fields.

    An exception from `handler` becomes a JSON result with status `error`: HTTP 400 for a
    `CxrError`, 429 for a ZeroGPU scheduling error, and 500 for any other.
    """

    async def handle_request(request: Request) -> Response:
        async with _receive_uploads(request, max_file_count) as (uploads, form_fields):
            zero_gpu.set_request_context(request)
            parameters = {**request.query_params, **form_fields}
            try:
                return await run_in_worker(lambda: handler(uploads, parameters))
            except CxrError as error:
                status_code, message = 400, str(error)
            except gr.Error as error:
                status_code, message = 429, zero_gpu.format_error(error)
            except Exception:
                _logger.exception("The handler of POST %s raised an exception.", path)
                status_code, message = 500, INTERNAL_ERROR_MESSAGE
            return create_error_response(status_code, message, uploads[0].name)

    return Route(path, handle_request, methods=["POST"])


async def run_in_worker(function: Callable[[], T]) -> T:
    """Run `function` in one of `get_worker_count()` threads, with the caller's context."""
    return await anyio.to_thread.run_sync(function, limiter=_worker_limiter)


@asynccontextmanager
async def _receive_uploads(
    request: Request, max_file_count: int
) -> AsyncIterator[tuple[list[Upload], dict[str, str]]]:
    """Yield the request's files and text fields, and close the files on exit."""
    file_name = get_file_name(request.headers)
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        with tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as stream:
            async for chunk in request.stream():
                stream.write(chunk)
            _check_file_size(stream.tell())
            stream.seek(0)
            yield [Upload(file_name, cast(BinaryIO, stream))], {}
        return
    try:
        form = await request.form(max_files=max_file_count, max_fields=32, max_part_size=2**12)
    except HTTPException as error:
        raise RequestError(400, f"Invalid multipart/form-data body: {error.detail}") from None
    try:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if not files:
            raise RequestError(400, "The form has no file. With curl, use -F file=@image.png.")
        _check_file_size(max(file.size or 0 for file in files))
        yield (
            [Upload(file_name or file.filename or "", file.file) for file in files],
            {name: value for name, value in form.items() if isinstance(value, str)},
        )
    finally:
        await form.close()


def _check_file_size(byte_count: int) -> None:
    """Apply the exact limit. The middleware's limit on the body includes multipart framing."""
    if byte_count > limits.MAX_FILE_BYTES:
        raise RequestError(413, limits.TOO_MANY_BYTES)
