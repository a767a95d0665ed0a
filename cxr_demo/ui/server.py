"""Start the web server, on the loopback interface by default."""

import gc
import os
import signal
import time
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from cxr_demo.errors import CxrError
from cxr_demo.io import limits
from cxr_demo.ui.uploads import create_upload_directory

if TYPE_CHECKING:
    import gradio as gr

# SIGBREAK exists only on Windows. SIGHUP and SIGQUIT do not exist there.
_EXIT_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
    if hasattr(signal, name)
]


def serve(
    weights: str | None,
    device: str,
    host: str | None,
    port: int | None,
    examples_directory: Path | None,
) -> None:
    """Serve the page and the HTTP API until a signal arrives, and then delete every upload."""
    default_host = "0.0.0.0" if "SPACE_ID" in os.environ else "127.0.0.1"
    host = host or os.environ.get("GRADIO_SERVER_NAME") or default_host
    for signal_number in _EXIT_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # `nohup` ignores SIGHUP.
            signal.signal(signal_number, _handle_exit_signal)
    with create_upload_directory() as upload_directory:
        os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
        os.environ["GRADIO_TEMP_DIR"] = str(upload_directory)
        # Start-up allocates long-lived objects, and scanning them would be an eighth of its time.
        gc.disable()
        try:
            blocks = _launch_app(weights, device, host, port, examples_directory, upload_directory)
        finally:
            gc.freeze()
            gc.enable()
        try:
            while True:
                # On Windows before Python 3.14, Ctrl-C interrupts `sleep` but not `Event.wait`.
                time.sleep(1)
        finally:
            _ignore_exit_signals()
            blocks.close(verbose=False)  # A later upload would create the directory again.


def _launch_app(
    weights: str | None,
    device: str,
    host: str,
    port: int | None,
    examples_directory: Path | None,
    upload_directory: Path,
) -> "gr.Blocks":
    # Gradio reads its environment variables on import.
    from starlette.middleware import Middleware

    from cxr_demo.ui import api, middleware, page_routes, zero_gpu
    from cxr_demo.ui.blocks import build_blocks, get_launch_options
    from cxr_demo.ui.examples import Examples

    examples = Examples(examples_directory)
    analyzer = zero_gpu.create_analyzer_loader(weights, device)()
    app_options = {
        "routes": [
            api.create_analyze_route(analyzer),
            *page_routes.create_page_routes(analyzer, examples),
        ],
        "middleware": [
            Middleware(middleware.UploadLimitMiddleware),
            Middleware(middleware.FileAccessMiddleware, upload_directory),
        ],
    }
    blocks = build_blocks(analyzer).queue(api_open=False, max_size=middleware.MAX_PENDING_REQUESTS)
    try:
        blocks.launch(
            server_name=host,
            server_port=port,
            app_kwargs=app_options,
            max_file_size=limits.MAX_FILE_BYTES,
            share=False,
            ssr_mode=False,
            run_history=False,
            enable_monitoring=False,
            quiet=True,
            prevent_thread_lock=True,
            **get_launch_options(),
        )
    except OSError as error:
        raise CxrError(f"Cannot listen on {host}: try another --port. ({error})") from None
    print(f"Running on http://{host}:{blocks.server_port} ({analyzer.device})", flush=True)
    return blocks


def _handle_exit_signal(signal_number: int, frame: FrameType | None) -> NoReturn:
    """Unwind the main thread's stack, which the default action of these signals does not."""
    _ignore_exit_signals()
    raise SystemExit(0)


def _ignore_exit_signals() -> None:
    """Prevent a second signal from interrupting the cleanup. A closed terminal sends two."""
    for signal_number in (signal.SIGINT, *_EXIT_SIGNALS):
        signal.signal(signal_number, signal.SIG_IGN)
