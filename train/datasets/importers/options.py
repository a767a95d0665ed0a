"""Options for reading a dataset. The argument parser imports this module, so it stays light."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

# Importer module by `--layout` name, in order of detection. The last matches any directory.
LAYOUT_MODULES = {
    "csv": "table",
    "rsna": "rsna",
    "cohen": "cohen",
    "hannover": "hannover",
    "nih": "nih",
    "covidgr": "covidgr",
    "tbx11k": "tbx11k",
    "delhi": "delhi",
    "montgomery": "montgomery",
    "openi": "openi",
    "kermany": "kermany",
    "folders": "class_directories",
}


@dataclass(frozen=True)
class ReadOptions:
    """How to interpret one dataset path.

    Attributes:
        layout: A key of `LAYOUT_MODULES`, or None to detect the layout.
        source: The source of every image, in place of the layout's own.
        label: The label of every image in a directory or table.
        label_map: New label by old label. An empty new label excludes the image.
        image_root: The directory that a table's paths are relative to.
        columns: A table's header by role, such as {"patient": "MRN"}. An empty header is no column.
        finding_columns: Headers of a table's multi-label columns.
        patient_ids_per_source: Whether equal identifiers in two sources are two patients.
    """

    layout: str | None = None
    source: str | None = None
    label: str | None = None
    label_map: Mapping[str, str] = field(default_factory=dict)
    image_root: Path | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    finding_columns: tuple[str, ...] = ()
    patient_ids_per_source: bool = False
