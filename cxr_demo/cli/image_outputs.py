"""The files that `predict` saves for each image: overlays, masks and a report."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from PIL import Image

from cxr_demo.analyzer import Analyzer
from cxr_demo.io.filesystem import resolve_path, write_atomically
from cxr_demo.io.outputs import check_output_directory
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.reporting.report import render_report
from cxr_demo.results import Result

_MAX_STEM_BYTES = 200  # leaves room for a suffix within the usual limit of 255
_SUFFIXES = (
    ".html",
    *(f".{name}.{kind}" for name in MODEL_NAMES for kind in ("jpg", "lungs.png", "lesions.png")),
)


@dataclass(frozen=True)
class ImageOutputs:
    """The directory for each kind of file, or None to omit it. No existing file is replaced."""

    overlay_directory: Path | None
    mask_directory: Path | None
    report_directory: Path | None

    def check_directories(self) -> None:
        """Raise `CxrError` if a directory cannot be written."""
        for directory in self._list_directories():
            check_output_directory(directory)

    def is_output(self, path: Path) -> bool:
        """Whether `path` has the location and the name of a file that an earlier run saved."""
        return path.name.endswith(_SUFFIXES) and any(
            resolve_path(path.parent) == resolve_path(directory)
            for directory in self._list_directories()
        )

    def save_result(self, result: Result, analyzer: Analyzer) -> None:
        """Save the files of `result`, named after its input. Only an "ok" result has any."""
        files = list(self._encode_files(result, analyzer))
        file_name = os.fsencode(Path(result.file).name)[:_MAX_STEM_BYTES].decode(errors="ignore")
        for number in count(1):  # two input directories may each hold an IM0001
            stem = file_name if number == 1 else f"{file_name}-{number}"
            contents = {directory / (stem + suffix): data for directory, suffix, data in files}
            if not any(map(os.path.lexists, contents)):
                break
        for path, content in contents.items():
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(content)

    def _list_directories(self) -> list[Path]:
        directories = (self.overlay_directory, self.mask_directory, self.report_directory)
        return [directory for directory in directories if directory]

    def _encode_files(
        self, result: Result, analyzer: Analyzer
    ) -> Iterator[tuple[Path, str, bytes]]:
        """Yield the directory, suffix and content of each file."""
        if not result.film:
            return
        for name, prediction in result.models.items():
            if self.overlay_directory:
                overlay = prediction.render_overlay(result.film)
                yield (
                    self.overlay_directory,
                    f".{name}.jpg",
                    _encode_image(overlay, "JPEG", quality=90),
                )
            if self.mask_directory:
                masks = {"lungs": prediction.lung_mask, "lesions": prediction.lesion_mask}
                for kind, mask in masks.items():
                    image = Image.fromarray(result.map_to_original(mask)).convert("L")
                    content = _encode_image(image, "PNG", compress_level=1)
                    yield self.mask_directory, f".{name}.{kind}.png", content
        if self.report_directory:
            yield self.report_directory, ".html", render_report(result, analyzer).encode()


def _encode_image(image: Image.Image, image_format: str, **options: int) -> bytes:
    image.save(stream := io.BytesIO(), image_format, **options)
    return stream.getvalue()
