"""Decide which column of a user's table has which role."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from cxr_demo.errors import CxrError

from ..csv_reader import Table, normalize_column_name

# Headers by role, without punctuation, in groups of decreasing priority. A header that equals the
# role has the highest priority. Two matches in one group are ambiguous.
COLUMN_ALIASES = {
    "image": (
        "path file filename filepath imagepath imagename",
        "imagefile imagefilename imageindex imageid img imgpath imgname",
    ),
    "label": ("class finding diagnosis", "labels classname category findinglabels"),
    "patient": (
        "patientid subject",
        "subjectid mrn medicalrecordnumber patientno patientnr patientnum patientnumber "
        "patientcode patid ptid pid subjectno subjectnumber participant participantid personid",
    ),
    "split": ("partition subset datasplit splitname traintest",),
    "source": ("hospital site",),
    "lung_mask": ("mask", "maskpath maskfile lungmaskpath"),
    "view": ("viewposition projection",),
    "age": ("patientage",),
    "age_group": (),
    "severity": (),
}
_PATIENT_HEADER = re.compile(
    r"pa[ct]ient|subj|person|particip|mrn|nhs|record|chart|case|study|accession"
    r"|(^|_)(pt|pat|name|no|nr|number)(_|\b)|id\b"
)
_ATTRIBUTE_HEADER = re.compile(
    r"(^|_)(age|sex|gender|weight|height|position|orientation|status|type|description|date|time"
    r"|class|label|site|hospital|scanner|device|model|reader|annotator|covid|valid)(_|\b)"
)
# "P017" or "40211873", but not an age, a year, an image width or a date.
_IDENTIFIER_VALUE = re.compile(r"(?=.*[a-z])(?=.*\d)[\w-]+|\d{5,}(\.0)?")


def match_columns(role: str, columns: Collection[str], overrides: Mapping[str, str]) -> list[str]:
    """Return the normalized `columns` of the highest priority that can have `role`."""
    if role in overrides:
        return [name for name in columns if name and name == normalize_column_name(overrides[role])]
    for aliases in (role.replace("_", ""), *COLUMN_ALIASES[role]):
        if matches := [name for name in columns if re.sub(r"[\W_]", "", name) in aliases.split()]:
            return matches
    return []


def resolve_columns(
    path: Path, table: Table, overrides: Mapping[str, str], finding_columns: Collection[str]
) -> dict[str, str]:
    """Return the normalized column name by role, and print each column's use.

    Args:
        path: The table's file, for messages.
        table: The table.
        overrides: The header by role from `--column`. An empty header leaves the role unassigned.
        finding_columns: Normalized names from `--findings`, which take no role unless overridden.

    Raises:
        CxrError: A named column is absent, a role is ambiguous, or no column has the patient role
            and an unused column may identify patients.
    """
    if unknown_roles := sorted(overrides.keys() - COLUMN_ALIASES.keys()):
        raise CxrError(
            f"--column: the role {unknown_roles[0]!r} is not one of {', '.join(COLUMN_ALIASES)}."
        )
    named_columns = {*map(normalize_column_name, overrides.values()), *finding_columns} - {""}
    if absent_columns := sorted(named_columns - table.headers.keys()):
        raise CxrError(
            f"{path} has no column {absent_columns[0]!r}. "
            f"Its columns are {', '.join(table.headers.values())}."
        )
    free_columns = [name for name in table.headers if name not in named_columns]
    columns = {}
    for role in COLUMN_ALIASES:
        matches = match_columns(
            role, table.headers if role in overrides else free_columns, overrides
        )
        if len(matches) > 1:
            first, second, *_ = (table.headers[name] for name in matches)
            raise CxrError(
                f"{path}: the columns {first!r} and {second!r} both mean {role}. "
                f'Choose one, as in --column "{role}={first}".'
            )
        if matches:
            columns[role] = matches[0]

    ignored_columns = [name for name in free_columns if name not in columns.values()]
    uses = [f"{role}={table.headers[name]!r}" for role, name in columns.items()]
    uses += [f"findings={table.headers[name]!r}" for name in finding_columns]
    ignored_headers = ", ".join(repr(table.headers[name]) for name in ignored_columns)
    print(f"{path}: columns used: {', '.join(uses)}; ignored: {ignored_headers or 'none'}")
    if "patient" not in columns and "patient" not in overrides:
        for name in ignored_columns:
            if _may_identify_patients(name, [record[name].lower() for record in table.records]):
                raise CxrError(
                    f"{path}: the column {table.headers[name]!r} may identify patients, and "
                    "ignoring it could put one patient in two splits. "
                    f'Pass --column "patient={table.headers[name]}" to use it, '
                    "or --column patient= to treat each image as its own patient."
                )
    return columns


def _may_identify_patients(column: str, cells: list[str]) -> bool:
    """Return whether the column groups images, and its header or values resemble identifiers."""
    values = [cell for cell in cells if cell]
    distinct_values = set(values)
    if _ATTRIBUTE_HEADER.search(column) or not 1 < len(distinct_values) < len(values):
        return False
    if _PATIENT_HEADER.search(column):
        return True
    has_many_groups = len(distinct_values) >= max(3, len(values) / 20)
    return has_many_groups and all(map(_IDENTIFIER_VALUE.fullmatch, distinct_values))
