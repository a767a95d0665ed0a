"""The one rule for command outputs: write atomically, and never replace a user's work.

A command may replace a file only if the same command wrote it and its content is unchanged. Each
write appends the file name, command and SHA-256 to a hidden log in the output's directory.
Appending needs no lock between processes, and precedes the write so that a crash cannot leave an
output without its record.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.io.filesystem import resolve_path, write_atomically

RECORD_FILE_NAME = ".cxr-outputs.json"  # JSON Lines


@dataclass(frozen=True)
class OutputWriter:
    """Writes the outputs of one command.

    Args:
        command: Identifies the writer, with any option that makes its output a different
            artifact, for example "evaluate --splits val".
        overwrite: The value of `--overwrite`, which allows replacing any file.
    """

    command: str
    overwrite: bool = False

    def check_paths(self, *paths: Path) -> None:
        """Raise `CxrError` if a path cannot or may not be written. Call this before any work."""
        for path in paths:
            target = resolve_path(path)
            if target.is_dir():
                raise CxrError(f"The output {path} is a directory. Choose another path.")
            if target.is_symlink():
                raise CxrError(f"The output {path} is a symlink loop. Choose another path.")
            if target.is_file() or not target.exists():
                check_output_directory(target.parent)
            if conflict := self._find_conflict(target):
                raise CxrError(
                    f"{path} {conflict}. Choose another output path, or pass --overwrite."
                )

    @contextmanager
    def open_path(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path that replaces `path` when the block exits without an error.

        Raises:
            CxrError: Someone else wrote `path` during the block. Both versions are kept.
        """
        target = resolve_path(path)
        initial_state = _get_file_state(target)
        with write_atomically(target) as temporary_path:
            yield temporary_path
            if _get_file_state(target) != initial_state and self._find_conflict(target):
                rescue_path = target.with_stem(target.stem + temporary_path.stem)
                shutil.move(temporary_path, rescue_path)
                raise CxrError(
                    f"{path} changed while `{self.command}` was running, and was not replaced. "
                    f"The new output is in {rescue_path}."
                )
            if temporary_path.is_file():
                sha256 = compute_file_sha256(temporary_path)
                record = {"file": target.name, "command": self.command, "sha256": sha256}
                with (target.parent / RECORD_FILE_NAME).open("a", encoding="ascii") as log:
                    log.write("\n" + json.dumps(record))  # also ends a line that a crash cut off

    def write_bytes(self, path: Path, content: bytes) -> None:
        """Replace `path` with `content` atomically."""
        with self.open_path(path) as temporary_path:
            temporary_path.write_bytes(content)

    def _find_conflict(self, path: Path) -> str | None:
        """Return why the resolved `path` may not be replaced, or None if it may."""
        if self.overwrite or not path.is_file():
            return None
        digests = _read_recorded_digests(path, self.command)
        if not digests:
            return f"exists and was not written by `{self.command}`"
        if compute_file_sha256(path) not in digests:
            return f"was modified after `{self.command}` wrote it"
        return None if path.stat().st_mode & 0o200 else "is read-only"


def check_output_directory(directory: Path) -> None:
    """Raise `CxrError` unless `directory` is writable or can be created."""
    directory = resolve_path(directory)
    ancestor = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not ancestor.is_dir():
        raise CxrError(f"{ancestor} is not a directory. Choose another output path.")
    if not os.access(ancestor, os.W_OK | os.X_OK):
        raise CxrError(f"The directory {ancestor} is not writable. Choose another output path.")


def compute_file_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _get_file_state(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.is_file() else None


def _read_recorded_digests(path: Path, command: str) -> list[str]:
    log_path = path.with_name(RECORD_FILE_NAME)
    digests = []
    for line in log_path.read_bytes().splitlines() if log_path.exists() else []:
        with suppress(ValueError, KeyError, TypeError):  # an invalid record permits nothing
            record = json.loads(line)
            if (record["file"], record["command"]) == (path.name, command):
                digests.append(record["sha256"])
    return digests
