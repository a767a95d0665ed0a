"""The one JSON format of HTTP errors: a `Result` with status `error`."""

from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.responses import JSONResponse

from cxr_demo.results import Result

_RESPONSE_HEADERS = {408: {"Connection": "close"}, 503: {"Retry-After": "1"}}


class RequestError(Exception):
    """A request was rejected before analysis. `UploadLimitMiddleware` sends the response."""

    def __init__(self, status_code: int, message: str) -> None:
        super().__init__(message)
        self.status_code = status_code


def create_error_response(status_code: int, message: str, file_name: str) -> JSONResponse:
    """Return an HTTP response whose body has the same fields as a successful result."""
    content = Result(file_name, "error", message).to_dict()
    return JSONResponse(content, status_code, _RESPONSE_HEADERS.get(status_code))


def get_file_name(headers: Headers) -> str:
    """Return the decoded `X-File-Name`. It is a header because proxies log query strings."""
    return unquote(headers.get("x-file-name", ""))
