"""The directory where Gradio stores uploads to its own API. The other routes do not use it."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UPLOAD_TTL_SECONDS = 60
_CLEANUP_INTERVAL_SECONDS = 10
_RESERVED_DISK_BYTES = 2**30
_DIRECTORY_PREFIX = "cxr-demo-gradio-uploads-"


@contextmanager
def create_upload_directory() -> Iterator[Path]:
    """Yield a private directory whose files expire, and delete it on exit.

    Files also expire in the directories of this user's earlier servers, because a process that
    crashed or was killed could not delete its own.
    """
    stop_event = threading.Event()
    with tempfile.TemporaryDirectory(prefix=_DIRECTORY_PREFIX, ignore_cleanup_errors=True) as name:
        upload_directory = Path(name).resolve()
        owner_id = upload_directory.stat().st_uid

        def run_cleanup_loop() -> None:
            while not stop_event.is_set():
                for directory in upload_directory.parent.glob(f"{_DIRECTORY_PREFIX}*"):
                    with suppress(OSError):  # Another server deleted its directory on exit.
                        if not directory.is_symlink() and directory.lstat().st_uid == owner_id:
                            delete_expired_uploads(directory, UPLOAD_TTL_SECONDS)
                stop_event.wait(_CLEANUP_INTERVAL_SECONDS)

        threading.Thread(target=run_cleanup_loop, daemon=True).start()
        try:
            yield upload_directory
        finally:
            stop_event.set()


def is_disk_nearly_full(directory: Path) -> bool:
    """Return whether less than 1 GB is free, or less than a tenth of a smaller file system."""
    usage = shutil.disk_usage(directory)
    return usage.free < min(_RESERVED_DISK_BYTES, usage.total // 10)


def delete_expired_uploads(directory: Path, max_age_seconds: float) -> None:
    """Delete the files and empty subdirectories of `directory` that exceed `max_age_seconds`.

    A file cannot be deleted after use, because identical uploads share one path. Gradio's
    `delete_cache` option does not delete interrupted uploads.
    """
    for path in list(directory.iterdir()):
        with suppress(OSError):  # A concurrent upload replaced the file or filled the directory.
            is_expired = path.lstat().st_mtime < time.time() - max_age_seconds
            if path.is_dir() and not path.is_symlink():
                delete_expired_uploads(path, max_age_seconds)
                if is_expired:
                    path.rmdir()
            elif is_expired:
                path.unlink()
