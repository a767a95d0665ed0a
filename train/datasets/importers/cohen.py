"""COVID-19 Image Data Collection.

Cohen, Morrison and Dao, "COVID-19 Image Data Collection", arXiv:2003.11597, 2020.
https://github.com/ieee8023/covid-chestxray-dataset

The repository's lungVAE masks are not imported: they exclude the heart, and the masks that the
models are trained on include it.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cxr_demo.labels import NORMAL_LABEL

from ..csv_reader import Record, read_records, resolve_cell_path
from ..manifest import NOT_FRONTAL_LABEL, ManifestRow, parse_patient_id
from .labels import parse_age_group
from .options import ReadOptions

logger = logging.getLogger(__name__)


def matches_layout(path: Path) -> bool:
    return (path / "metadata.csv").is_file() and (path / "images").is_dir()


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the labeled images. Lateral views and CT slices get `NOT_FRONTAL_LABEL`."""
    exclusion_counts: Counter[str] = Counter()
    table_path = root / "metadata.csv"
    for record in read_records(table_path, ("patientid", "finding", "view", "filename")):
        if reason := _get_exclusion_reason(record):
            exclusion_counts[reason] += 1
            continue
        view = record["view"].upper()
        is_frontal = view.startswith(("PA", "AP")) and record["modality"].upper() != "CT"
        yield ManifestRow(
            image=resolve_cell_path(root / "images", record["filename"]),
            label=_classify_finding(record["finding"].lower()) if is_frontal else NOT_FRONTAL_LABEL,
            source="cohen",
            # "331a" and "331b" are one person.
            patient=re.sub(r"(?<=\d)[a-z]$", "", parse_patient_id(record, "patientid")),
            view=view[:2] if is_frontal else view,
            age_group=parse_age_group(record["age"]),
            location=record.location,
        )
    for reason, row_count in exclusion_counts.items():
        logger.warning(f"{table_path}: skipped {row_count} rows: {reason}.")


def _get_exclusion_reason(record: Record) -> str | None:
    if "ml-workgroup" in record["url"].lower():
        # Duplicate detection misses these copies, because they are cropped.
        return "cropped copies of the hannover collection, which has its own layout"
    if record["folder"].lower() == "volumes":
        return "CT volumes"
    if record["finding"].lower() in ("", "todo", "unknown"):
        return "images without a finding"
    return None


def _classify_finding(finding: str) -> str:
    if "covid" in finding:
        return "covid"
    if finding.startswith("pneumonia"):
        return "pneumonia"
    return NORMAL_LABEL if finding == "no finding" else "other"
