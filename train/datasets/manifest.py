"""Read, validate and write a manifest with its `boxes.csv`, `findings.csv` and `classes.txt`."""

import csv
import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.reporting.csv_export import escape_formula
from cxr_demo.transforms import Box

from .csv_reader import Record, read_records, read_text, resolve_cell_path

logger = logging.getLogger(__name__)

NOT_FRONTAL_LABEL = "not_frontal_cxr"
SPLITS = ("train", "val", "test", "external")
BOXES_FILE_NAME = "boxes.csv"
FINDINGS_FILE_NAME = "findings.csv"
CLASSES_FILE_NAME = "classes.txt"
REQUIRED_COLUMNS = ("image", "label", "split")
OPTIONAL_COLUMNS = ("source", "patient", "lung_mask", "view", "age_group", "severity")
BOX_COLUMNS = ("x0", "y0", "x1", "y1")
# None is unknown. CheXpert's labeler writes -1 for an uncertain finding.
FINDING_VALUES = {
    **dict.fromkeys(("1", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "no", "n"), False),
    **dict.fromkeys(("", "-1"), None),
}


@dataclass(frozen=True, slots=True)
class ManifestRow:
    """One image and its annotations.

    Attributes:
        image: Path of the image file.
        label: A class name in lower case, or `NOT_FRONTAL_LABEL`.
        split: One of `SPLITS`, or empty before splitting.
        source: The collection or hospital.
        patient: The unit of splitting and bootstrapping, unique in a manifest.
        lung_mask: Path of a binary mask that spans the image.
        view: The projection in upper case, such as "PA".
        age_group: "child", "adult" or empty.
        boxes: Lesion boxes as (left, top, right, bottom) fractions of the image.
        location: The table row or file that defined the row, for error messages.
        severity: A grade in lower case, such as "mild".
        findings: Presence by finding name. An absent key is unknown.
    """

    image: Path
    label: str
    split: str = ""
    source: str = ""
    patient: str = ""
    lung_mask: Path | None = None
    view: str = ""
    age_group: str = ""
    boxes: tuple[Box, ...] = ()
    location: str = ""
    severity: str = ""
    findings: Mapping[str, bool] = field(default_factory=dict)


def is_manifest(path: Path) -> bool:
    """Return whether `path` is a table with the columns that a manifest requires."""
    try:
        read_records(path, REQUIRED_COLUMNS)
    except CxrError:
        return False
    return True


def read_manifest(path: Path) -> list[ManifestRow]:
    """Read a manifest, with the optional boxes and findings in its directory.

    Raises:
        CxrError: A file is missing, a label or split is invalid, or a patient is in two splits.
    """
    records = read_records(path, REQUIRED_COLUMNS)
    images = [resolve_cell_path(path.parent, record["image"]) for record in records]
    boxes, findings = read_annotations(path, images)
    rows = []
    for record, image in zip(records, images, strict=True):
        mask_cell = record["lung_mask"]
        row = ManifestRow(
            image=image,
            label=record["label"].lower(),
            split=record["split"].lower(),
            source=record["source"].lower() or "unknown",
            patient=parse_patient_id(record, "patient") or os.path.normpath(image),
            lung_mask=resolve_cell_path(path.parent, mask_cell) if mask_cell else None,
            view=record["view"].upper(),
            age_group=record["age_group"].lower(),
            boxes=tuple(boxes.get(image, ())),
            location=record.location,
            severity=record["severity"].lower(),
            findings=findings.get(image, {}),
        )
        _check_row(row)
        rows.append(row)
    _check_split_leakage(rows)
    return rows


def read_annotations(
    table_path: Path, images: Collection[Path], image_root: Path | None = None
) -> tuple[dict[Path, list[Box]], dict[Path, dict[str, bool]]]:
    """Return the boxes and the findings in the directory of `table_path`, by image path.

    Paths are relative to `image_root`, by default that directory. Rows for a path that is not in
    `images` are reported.
    """
    directory = image_root or table_path.parent
    image_set = set(images)

    def read_rows(file_name: str, *columns: str) -> list[tuple[Path, Record]]:
        path = table_path.with_name(file_name)
        if path == table_path or not path.exists():
            return []
        records = read_records(path, ("image", *columns))
        rows = [(resolve_cell_path(directory, record["image"]), record) for record in records]
        if unmatched := [record for image, record in rows if image not in image_set]:
            logger.warning(
                f"{unmatched[0].location}: {unmatched[0]['image']!r} is not an image in "
                f"{table_path.name}. Rows ignored for this reason: {len(unmatched)}."
            )
        return rows

    boxes: dict[Path, list[Box]] = defaultdict(list)
    for image, record in read_rows(BOXES_FILE_NAME, *BOX_COLUMNS):
        boxes[image].append(_parse_box(record))
    findings: dict[Path, dict[str, bool]] = {}
    for image, record in read_rows(FINDINGS_FILE_NAME):
        values = parse_findings(
            record, [name for name in record.cells if name not in ("", "image")]
        )
        if findings.setdefault(image, values) != values:
            raise CxrError(f"{record.location}: an earlier row gives this image other findings.")
    return boxes, findings


def normalize_value(text: str) -> str:
    """Return `text` as lower-case NFKC with single spaces, and "100.0" as "100"."""
    text = unicodedata.normalize("NFKC", text)
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", " ".join(text.lower().split()))


def parse_patient_id(record: Record, column: str) -> str:
    """Return an identifier that is equal for "100", "100.0" and "0100", or "" if there is none."""
    patient_id = normalize_value(record[column])
    if re.fullmatch(r"\d[.,]\d+e\+\d+", patient_id):
        raise CxrError(
            f"{record.location}: {column} is {record[column]!r}, which a spreadsheet has rounded. "
            "Export the column as text."
        )
    if re.fullmatch(r"\d{1,3}([ ,.']\d{3})+", patient_id):  # Thousands separators.
        patient_id = re.sub(r"\D", "", patient_id)
    return re.sub(r"^'?0*(\d+)$", r"\1", patient_id)


def parse_findings(record: Record, columns: Iterable[str]) -> dict[str, bool]:
    """Return the known values of the binary `columns`. See `FINDING_VALUES`."""
    findings = {}
    for column in columns:
        cell = record[column]
        if cell not in FINDING_VALUES and (cell := normalize_value(cell)) not in FINDING_VALUES:
            raise CxrError(f"{record.location}: {column} is {record[column]!r}, not 1, 0 or empty.")
        if (is_present := FINDING_VALUES[cell]) is not None:
            findings[column] = is_present
    return findings


def _parse_box(record: Record) -> Box:
    x0, y0, x1, y1 = map(record.parse_number, BOX_COLUMNS)
    if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
        raise CxrError(
            f"{record.location}: the box {(x0, y0, x1, y1)} must be in fractions of the image, "
            "with 0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1."
        )
    return x0, y0, x1, y1


def _check_row(row: ManifestRow) -> None:
    for path in (row.image, row.lung_mask):
        if path and not path.is_file():
            raise CxrError(f"{row.location}: the file {path} is missing.")
    if row.split not in SPLITS:
        raise CxrError(
            f"{row.location}: the split {row.split!r} is not one of {', '.join(SPLITS)}."
        )
    if not row.label:
        raise CxrError(f"{row.location}: the label is empty.")


def _check_split_leakage(rows: Iterable[ManifestRow]) -> None:
    first_rows: dict[tuple[str, str], ManifestRow] = {}
    for row in rows:
        for kind, name in (("patient", row.patient), ("image", os.path.normpath(row.image))):
            first_row = first_rows.setdefault((kind, name), row)
            if first_row.split != row.split:
                raise CxrError(
                    f"{row.location}: {kind} {name} is in {row.split} here and in "
                    f"{first_row.split} at {first_row.location}. Keep each patient in one split."
                )


def read_classes(manifest_path: Path) -> list[str]:
    """Return the classes in the manifest's `classes.txt`, or else `DEFAULT_CLASSES`."""
    path = manifest_path.with_name(CLASSES_FILE_NAME)
    if not path.exists():
        return list(DEFAULT_CLASSES)
    classes = [name for line in read_text(path).lower().splitlines() if (name := line.strip())]
    if not classes:
        raise CxrError(f"{path} is empty. List one class per line.")
    return classes


def check_labels(rows: Iterable[ManifestRow], classes: Collection[str], remedy: str) -> None:
    """Raise `CxrError`, ending in the sentence `remedy`, for a label that is not in `classes`."""
    for row in rows:
        if row.label not in classes and row.label != NOT_FRONTAL_LABEL:
            raise CxrError(
                f"{row.location}: unknown label {row.label!r}. "
                f"The classes are {', '.join(classes)}. {remedy}"
            )


def list_manifest_files(path: Path) -> list[Path]:
    """Return the paths that `write_manifest` writes: manifest, boxes, findings and classes."""
    return [path, *map(path.with_name, (BOXES_FILE_NAME, FINDINGS_FILE_NAME, CLASSES_FILE_NAME))]


def write_manifest(
    path: Path, rows: Sequence[ManifestRow], split_seed: int, writer: OutputWriter
) -> None:
    """Write the files of `list_manifest_files`. None is replaced until all are written."""
    directory = path.parent.resolve()

    def format_cell(value: object) -> object:
        if isinstance(value, Path):
            # Resolve the parent, since ".." after a symbolic link is not a lexical operation.
            absolute_path = value.parent.resolve() / value.name
            relative_path = Path(os.path.relpath(absolute_path, directory)).as_posix()
            # "./" keeps a spreadsheet from evaluating a name such as =1+1.png.
            return relative_path if re.match(r"[\w.]", relative_path) else f"./{relative_path}"
        return escape_formula(value) if isinstance(value, str) else value

    columns = (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS)
    finding_names = sorted({name for row in rows for name in row.findings})
    manifest_table: list[Sequence[object]] = [(*columns, "split_seed")]
    boxes_table: list[Sequence[object]] = [("image", *BOX_COLUMNS)]
    findings_table: list[Sequence[object]] = [("image", *finding_names)]
    for row in rows:
        manifest_table.append([*(getattr(row, column) for column in columns), split_seed])
        boxes_table += [(row.image, *(round(value, 4) for value in box)) for box in row.boxes]
        if row.findings:
            values = {name: int(is_present) for name, is_present in row.findings.items()}
            findings_table.append([row.image, *map(values.get, finding_names)])
    classes = sorted({row.label for row in rows} - {NOT_FRONTAL_LABEL})

    with ExitStack() as stack:
        *table_paths, classes_path = (
            stack.enter_context(writer.open_path(file)) for file in list_manifest_files(path)
        )
        tables = (manifest_table, boxes_table, findings_table)
        for table_path, table in zip(table_paths, tables, strict=True):
            with table_path.open("w", newline="", encoding="utf-8") as stream:
                csv.writer(stream).writerows(map(format_cell, cells) for cells in table)
        classes_path.write_text("".join(f"{name}\n" for name in classes), "utf-8")
