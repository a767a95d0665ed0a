"""COVID-19 Image Repository of Hannover Medical School. Every patient has COVID-19.

https://github.com/ml-workgroup/covid-19-image-repository
"""

from collections.abc import Iterator
from pathlib import Path

from ..csv_reader import read_records
from ..manifest import ManifestRow, parse_patient_id
from .options import ReadOptions


def matches_layout(path: Path) -> bool:
    return (path / "data.csv").is_file() and (path / "png").is_dir()


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield one row per line of `data.csv`."""
    for record in read_records(root / "data.csv", ("patient_id", "image_id", "projection")):
        yield ManifestRow(
            image=root / "png" / f"{record['image_id']}.png",
            label="covid",
            source="hannover",
            patient=parse_patient_id(record, "patient_id"),
            view=record["projection"].upper(),
            location=record.location,
        )
