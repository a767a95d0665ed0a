"""COVIDGR-1.0: COVID-19 positives and negatives from Hospital Universitario Clínico San Cecilio.

Tabik et al., "COVIDGR Dataset and COVID-SDNet Methodology for Predicting COVID-19 Based on Chest
X-Ray Images", IEEE Journal of Biomedical and Health Informatics, 2020.
https://github.com/ari-dasci/OD-covidgr
"""

from collections.abc import Iterator
from pathlib import Path

from cxr_demo.labels import NORMAL_LABEL

from ..csv_reader import read_records
from ..manifest import ManifestRow
from .class_directories import list_files
from .options import ReadOptions

LABELS = {"P": "covid", "N": NORMAL_LABEL}


def matches_layout(path: Path) -> bool:
    return all((path / name).exists() for name in (*LABELS, "severity.csv"))


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the images, with the radiologists' grade of each positive as its severity.

    Positives with a normal radiograph have the severity "none" and go to `test`, so that a model
    does not learn that a clear chest is COVID-19.
    """
    severities = {
        Path(record["name"]).stem: record["severity"].lower().replace("normal-pcr+", "none")
        for record in read_records(root / "severity.csv", ("name", "severity"))
    }
    for directory_name, label in LABELS.items():
        for image in list_files(root / directory_name):
            severity = severities.get(image.stem, "")
            yield ManifestRow(
                image=image,
                label=label,
                split="test" if severity == "none" else "",
                source="covidgr",
                view="PA",
                location=str(image),
                severity=severity,
            )
