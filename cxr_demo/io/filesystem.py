"""Atomic writes and directory traversal."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

IGNORED_FILE_NAMES = ("thumbs.db", "desktop.ini", "dicomdir", "__macosx")


def resolve_path(path: str | Path) -> Path:
    """Like `Path.resolve`, which raises `RuntimeError` on a symlink loop before Python 3.13."""
    return Path(os.path.realpath(path))


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the block exits without an error.

    A symlink is kept and its target replaced. An existing file keeps its permissions.
    """
    path = resolve_path(path)
    if path.exists() and not path.is_file() and not path.is_dir():
        yield path  # a device or a named pipe must not be replaced
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        # A private file's new content must not be readable while it is being written.
        temporary_path.touch(path.stat().st_mode & 0o777 | 0o600 if path.exists() else 0o666)
        yield temporary_path
        with temporary_path.open("rb+") as stream:
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def walk_files(path: str) -> Iterator[str]:
    """Yield `path` if it is a file, or else every file below it, in sorted order.

    Hidden files and `IGNORED_FILE_NAMES` are skipped. Symlinks are followed, except back to an
    ancestor. A path that cannot be listed is yielded, so that its reader reports the cause.
    """
    return _walk_files(path, frozenset())


def _walk_files(path: str, ancestors: frozenset[Path]) -> Iterator[str]:
    try:
        names = sorted(os.listdir(path))
    except OSError:
        yield path
        return
    if (directory := resolve_path(path)) in ancestors:
        return
    for name in names:
        if not name.startswith(".") and name.lower() not in IGNORED_FILE_NAMES:
            yield from _walk_files(os.path.join(path, name), ancestors | {directory})
