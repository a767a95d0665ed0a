"""Run CUDA code on Hugging Face ZeroGPU, where only forked worker processes have a GPU.

A call to CUDA in the server process breaks every later worker. That includes `backward()` on CPU
tensors, which queries the device count. Outside ZeroGPU, nothing here changes how code runs.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import ParamSpec, TypeVar

import gradio as gr
from gradio.context import LocalContext
from starlette.requests import Request

from cxr_demo.analyzer import Analyzer

P = ParamSpec("P")
R = TypeVar("R")


def is_enabled() -> bool:
    """Return whether this process runs on ZeroGPU, by the same rule as the `spaces` package."""
    return os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")


def wrap_gpu_function(function: Callable[P, R], duration_seconds: int = 10) -> Callable[P, R]:
    """Return a function that runs `function` in a ZeroGPU worker, or `function` outside ZeroGPU.

    Wrap each function once, at start-up. Its arguments and return value must be picklable, and
    must not be CUDA tensors. Each call is one run of the visitor's quota, and raises `gr.Error` if
    fewer than `duration_seconds` remain in it.
    """
    if not is_enabled():
        return function
    import spaces

    _register_fork_handler()

    # `spaces` needs a hashable function object, which a callable instance may not be.
    def run_on_gpu(*args: P.args, **kwargs: P.kwargs) -> R:
        return function(*args, **kwargs)

    return spaces.GPU(duration=duration_seconds)(run_on_gpu)


def create_analyzer_loader(weights: str | None, device: str) -> Callable[[], Analyzer]:
    """Return a function that loads an `Analyzer` on its first call, and then returns the same one.

    On ZeroGPU, the analyzer is loaded immediately, and its engine runs in a worker. `spaces`
    emulates CUDA only in the main thread and before `launch`, so call this there.
    """

    @cache
    def get_analyzer() -> Analyzer:
        analyzer = Analyzer.load(weights, device)
        analyzer.engine = wrap_gpu_function(analyzer.engine)
        return analyzer

    if is_enabled():
        import spaces  # noqa: F401 (patches torch, so it precedes the first CUDA call)

        get_analyzer()
    return get_analyzer


def set_request_context(request: Request) -> None:
    """Set the context variables that Gradio sets for its own events, and that `spaces` reads.

    The request carries the visitor's quota token. The blocks give the server's port.
    """
    LocalContext.request.set(gr.Request(request))
    LocalContext.blocks.set(getattr(request.app, "blocks", None))


def format_error(error: gr.Error) -> str:
    """Return the plain text of an error from `spaces`, whose `message` may be HTML."""
    return f"{error.title}: {error.message!s}"


@cache
def _register_fork_handler() -> None:
    os.register_at_fork(after_in_child=_release_inherited_descriptors)


def _release_inherited_descriptors() -> None:
    """Redirect a forked worker's sockets and temporary files to `os.devnull`.

    An inherited descriptor keeps a connection open, or a deleted upload on disk, while the worker
    lives. `spaces` closes only the sockets that it listed before the fork. `dup2` keeps each
    number allocated, so that an inherited file object cannot later close an unrelated file.
    """
    prefixes = ("socket:", os.path.join(os.path.realpath(tempfile.gettempdir()), ""))
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for link in list(Path("/proc/self/fd").iterdir()):
        with suppress(FileNotFoundError):  # The descriptor of the listing itself is closed.
            if int(link.name) > 2 and os.readlink(link).startswith(prefixes):
                os.dup2(null_descriptor, int(link.name))
    os.close(null_descriptor)
