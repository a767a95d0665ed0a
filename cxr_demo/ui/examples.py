"""Example X-rays: those in a user's directory, or public ones downloaded by checksum and cached."""

import hashlib
import io
import logging
import os
import threading
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxr_demo.errors import CxrError, ImageDecodeError
from cxr_demo.io.filesystem import walk_files
from cxr_demo.io.image import load_image
from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.reporting.messages import get_class_display_name

CACHE_VARIABLE = "CXR_DEMO_CACHE"
CATALOG_PATH = Path(__file__).with_name("examples.toml")
_MAX_EXAMPLE_COUNT = 24
_DOWNLOAD_TIMEOUT_SECONDS = 10
_THUMBNAIL_SIZE = (160, 160)


@dataclass(frozen=True)
class CatalogEntry:
    """One `[[example]]` table of `examples.toml`."""

    label: str
    age_group: str
    credit: str
    url: str
    sha256: str

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class Example:
    """A decodable image. `entry` is None unless it is in the catalog."""

    path: Path
    thumbnail_jpeg: bytes
    entry: CatalogEntry | None

    def format_credit(self, classes: Collection[str]) -> str:
        """Return the label and the credit, or "" if the image is not in the catalog."""
        if not self.entry:
            return ""
        class_name = get_class_display_name(self.entry.label, classes)
        return (
            f"Example ({self.entry.age_group}). True label: {class_name}. "
            f"Credit: {self.entry.credit}."
        )


class Examples:
    """Loads the examples in a background thread, so that the page starts without a network."""

    def __init__(self, directory: Path | None, catalog_path: Path = CATALOG_PATH) -> None:
        if directory and not directory.is_dir():
            raise CxrError(f"The examples directory {directory} does not exist.")
        tables = tomllib.loads(catalog_path.read_text("utf-8"))["example"]
        self._catalog = [CatalogEntry(**table) for table in tables]
        self._directory = directory
        self._examples: list[Example] = []
        self.loader_thread = threading.Thread(
            target=self._load_directory if directory else self._download_catalog, daemon=True
        )
        self.loader_thread.start()

    def get_example(self, index: int) -> Example | None:
        """Return the example at `index`, or None if there is none yet."""
        return self._examples[index] if 0 <= index < len(self._examples) else None

    def serialize(self, classes: Collection[str]) -> dict[str, Any]:
        """Return the JSON that `static/examples.js` polls. `classes` selects the display names."""
        is_complete = not self.loader_thread.is_alive()
        examples = [
            {
                "title": get_class_display_name(entry.label, classes) if entry else path.name,
                "caption": example.format_credit(classes) or path.name,
                "is_healthy_adult": bool(
                    entry and (entry.label, entry.age_group) == (NORMAL_LABEL, "adult")
                ),
            }
            for example in self._examples
            for path, entry in [(example.path, example.entry)]
        ]
        message = self._describe_missing_examples() if is_complete else "Loading the examples…"
        return {"examples": examples, "message": message, "complete": is_complete}

    def _describe_missing_examples(self) -> str:
        if self._directory:
            return "" if self._examples else "The examples directory has no readable image."
        if not self._examples:
            return "The examples could not be downloaded. You can still open your own X-ray."
        missing_count = len(self._catalog) - len(self._examples)
        return f"{missing_count} of the examples could not be downloaded." if missing_count else ""

    def _load_directory(self) -> None:
        """Load the catalog's images first, with their label and credit if the checksum matches."""
        entries = {entry.sha256: entry for entry in self._catalog}
        ranks = {entry.file_name: rank for rank, entry in enumerate(self._catalog)}
        paths = map(Path, walk_files(str(self._directory)))
        for path in sorted(paths, key=lambda path: ranks.get(path.name, len(ranks))):
            if len(self._examples) == _MAX_EXAMPLE_COUNT:
                break
            digest = hashlib.sha256(path.read_bytes()).hexdigest() if path.name in ranks else ""
            self._add_example(path, entries.get(digest))

    def _download_catalog(self) -> None:
        import pooch

        pooch.get_logger().setLevel(logging.ERROR)
        cache_directory = os.environ.get(CACHE_VARIABLE) or pooch.os_cache("cxr-demo")
        downloader = pooch.HTTPDownloader(timeout=_DOWNLOAD_TIMEOUT_SECONDS)
        for entry in self._catalog:
            try:
                path = pooch.retrieve(
                    entry.url, entry.sha256, entry.file_name, cache_directory, downloader=downloader
                )
            except (OSError, ValueError):  # A network error, or a checksum mismatch.
                continue
            self._add_example(Path(path), entry)

    def _add_example(self, path: Path, entry: CatalogEntry | None) -> None:
        try:
            image = load_image(path)
        except ImageDecodeError:
            return
        image.thumbnail(_THUMBNAIL_SIZE)
        image.save(stream := io.BytesIO(), "JPEG")
        self._examples.append(Example(path, stream.getvalue(), entry))
