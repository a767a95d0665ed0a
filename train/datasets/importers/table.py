"""A user's CSV or XLSX table, with one row per image."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.labels import NORMAL_LABEL

from ..csv_reader import Record, normalize_column_name, read_table, resolve_cell_path
from ..manifest import (
    FINDING_VALUES,
    SPLITS,
    ManifestRow,
    normalize_value,
    parse_findings,
    parse_patient_id,
    read_annotations,
)
from .class_directories import list_files
from .columns import match_columns, resolve_columns
from .labels import (
    SPLIT_ALIASES,
    classify_findings,
    parse_age_group,
    split_label,
)
from .options import ReadOptions

logger = logging.getLogger(__name__)

NO_FINDING_NAMES = frozenset({NORMAL_LABEL, "none", "no_finding", "no_findings"})


def matches_layout(path: Path) -> bool:
    return path.is_file()


def read_rows(path: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the table's rows, with the `boxes.csv` and `findings.csv` in its directory."""
    finding_columns = [normalize_column_name(header) for header in options.finding_columns]
    required_roles = ["image"] if options.label or finding_columns else ["image", "label"]
    table = read_table(
        path,
        lambda names: all(match_columns(role, names, options.columns) for role in required_roles),
        f"the columns {', '.join(options.columns.get(role, role) for role in required_roles)}. "
        "Name other headers with --column ROLE=HEADER",
    )
    columns = resolve_columns(path, table, options.columns, finding_columns)
    records = [
        Record(record.location, {role: record[name] for role, name in columns.items()})
        for record in table.records
    ]
    unnamed_records = [record for record in records if record["image"] and not record["patient"]]
    if "patient" in columns and unnamed_records:
        logger.warning(
            f"{unnamed_records[0].location}: the patient is empty. Each such image counts as its "
            f"own patient ({len(unnamed_records)} in all)."
        )

    root = options.image_root or path.parent
    images = [resolve_cell_path(root, record["image"]) for record in records]
    boxes, adjacent_findings = read_annotations(path, images, root)
    table_findings = _read_finding_columns(table.records, finding_columns)
    finding_count = len({name for findings in table_findings for name in findings})
    get_file_index = cache(lambda: _index_files(root))
    for record, image, findings in zip(records, images, table_findings, strict=True):
        label = options.label or record["label"]
        if not label and "label" not in columns:
            label = _derive_label(findings, finding_count)
        if not record["image"] or not label:
            empty_role = "label" if record["image"] else "image"
            logger.warning(f"{record.location}: skipped, because the {empty_role} is empty.")
            continue
        matching_files = []
        if options.image_root and not image.is_file():
            matching_files = get_file_index().get(record["image"].lower(), [])
        if len(matching_files) > 1:
            raise CxrError(
                f"{record.location}: {record['image']!r} matches both {matching_files[0]} and "
                f"{matching_files[1]}. Write the path in full."
            )
        yield ManifestRow(
            image=matching_files[0] if matching_files else image,
            label=label,
            split=_parse_split(record),
            source=normalize_value(record["source"]),
            patient=parse_patient_id(record, "patient"),
            lung_mask=resolve_cell_path(root, record["lung_mask"]) if record["lung_mask"] else None,
            view=record["view"].upper(),
            age_group=record["age_group"].lower() or parse_age_group(record["age"]),
            boxes=tuple(boxes.get(image, ())),
            location=record.location,
            severity=normalize_value(record["severity"]),
            findings=adjacent_findings.get(image, {}) | findings,
        )


def _parse_split(record: Record) -> str:
    if (split := record["split"].lower()) and split not in SPLIT_ALIASES:
        raise CxrError(f"{record.location}: the split {split!r} is not one of {', '.join(SPLITS)}.")
    return SPLIT_ALIASES.get(split, "")


def _index_files(root: Path) -> dict[str, list[Path]]:
    """Return the files under `root` by lower-case name, with and without the suffix."""
    files_by_name = defaultdict(list)
    for file in list_files(root):
        for name in {file.name.lower(), file.stem.lower()}:
            files_by_name[name].append(file)
    return files_by_name


def _read_finding_columns(
    records: Sequence[Record], columns: Sequence[str]
) -> list[dict[str, bool]]:
    """Return each record's known findings.

    A column with binary values is one finding. Any other column lists finding names: a name that
    occurs only in other rows is absent, and an empty cell is unknown.
    """
    findings: list[dict[str, bool]] = [{} for _ in records]
    for column in columns:
        cells = [normalize_value(record[column]) for record in records]
        if any(cell and cell in FINDING_VALUES for cell in cells):
            for record, record_findings in zip(records, findings, strict=True):
                record_findings |= parse_findings(record, [column])
            continue
        name_sets = [set(map(normalize_column_name, split_label(cell))) for cell in cells]
        all_names = sorted(set().union(*name_sets) - NO_FINDING_NAMES)
        for names, record_findings in zip(name_sets, findings, strict=True):
            if names:
                record_findings |= {name: name in names for name in all_names}
    return findings


def _derive_label(findings: dict[str, bool], finding_count: int) -> str:
    """Return the class that `findings` imply, or "" if none is present and one is unknown."""
    present_names = {name for name, is_present in findings.items() if is_present}
    if present_names or 0 < len(findings) == finding_count:
        abnormal_names = present_names - NO_FINDING_NAMES
        return "covid" if "covid" in abnormal_names else classify_findings(abnormal_names)
    return ""
