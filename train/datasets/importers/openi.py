"""The Indiana University collection of Open-i, in the Kaggle copy that states each image's view.

Demner-Fushman et al., "Preparing a collection of radiology examinations for distribution and
retrieval", Journal of the American Medical Informatics Association, 2016.
https://www.kaggle.com/datasets/raddar/chest-xrays-indiana-university

The license is CC BY-NC-ND 4.0, so every image is `external`: evaluated, and never trained on.
"""

import logging
from collections.abc import Iterator
from pathlib import Path

from cxr_demo.labels import NORMAL_LABEL

from ..csv_reader import read_records
from ..manifest import ManifestRow, parse_patient_id
from .labels import classify_findings, encode_findings
from .options import ReadOptions

logger = logging.getLogger(__name__)

# Finding by MeSH heading. Other headings, such as scoliosis or a catheter, do not define a class.
FINDINGS_BY_HEADING = {
    "airspace disease": "consolidation",
    "cardiomegaly": "cardiomegaly",
    "cicatrix": "fibrosis",
    "consolidation": "consolidation",
    "emphysema": "emphysema",
    "hernia, diaphragmatic": "hernia",
    "hernia, hiatal": "hernia",
    "mass": "mass",
    "nodule": "nodule",
    "pleural effusion": "effusion",
    "pneumonia": "pneumonia",
    "pneumothorax": "pneumothorax",
    "pulmonary atelectasis": "atelectasis",
    "pulmonary disease, chronic obstructive": "emphysema",
    "pulmonary edema": "edema",
    "pulmonary emphysema": "emphysema",
    "pulmonary fibrosis": "fibrosis",
    "thickening": "pleural_thickening",
}


def matches_layout(path: Path) -> bool:
    return (path / "indiana_projections.csv").is_file()


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the frontal images whose report is normal or has a heading that defines a class."""
    headings_by_report = {
        parse_patient_id(record, "uid"): {
            term.partition("/")[0].strip() for term in record["mesh"].lower().split(";")
        }
        for record in read_records(root / "indiana_reports.csv", ("uid", "mesh"))
    }
    table_path = root / "indiana_projections.csv"
    skipped_count = 0
    for record in read_records(table_path, ("uid", "filename", "projection")):
        report_id = parse_patient_id(record, "uid")
        headings = headings_by_report.get(report_id, set())
        names = {FINDINGS_BY_HEADING[heading] for heading in headings & FINDINGS_BY_HEADING.keys()}
        if record["projection"].lower() != "frontal" or not (names or headings == {NORMAL_LABEL}):
            skipped_count += 1
            continue
        yield ManifestRow(
            image=root / "images" / "images_normalized" / record["filename"],
            label=classify_findings(names),
            split="external",
            source="openi",
            patient=report_id,
            location=record.location,
            findings=encode_findings(names),
        )
    if skipped_count:
        logger.warning(
            f"{table_path}: skipped {skipped_count} images that are lateral, "
            "or whose report has only incidental findings."
        )
