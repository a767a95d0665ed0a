"""Read CSV and XLSX tables as spreadsheet applications save them."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from cxr_demo.errors import CxrError

DELIMITERS = ",;\t|"
MAX_HEADER_ROW = 50
# What spreadsheets, R, pandas and database exports write for a missing value.
MISSING_VALUES = frozenset({"na", "n/a", "<na>", "nan", "null", "\\n", "-", "?"})
SPREADSHEET_ERRORS = frozenset({"#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"})
_FILE_NAME_PATTERN = re.compile(r"\w\.[a-z]\w{2,3}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Record:
    """One data row. Indexing by an absent column returns an empty string.

    Attributes:
        location: The file and the row number as a spreadsheet shows it: "labels.csv, row 7".
        cells: Stripped text by normalized column name. A missing value is empty.
    """

    location: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def parse_number(self, column: str) -> float:
        """Return the cell as a finite float. The decimal separator may be a comma."""
        with suppress(ValueError):
            if math.isfinite(value := float(self[column].replace(",", "."))):
                return value
        raise CxrError(f"{self.location}: {column} is {self[column]!r}, not a number.")


@dataclass(frozen=True)
class Table:
    """The data rows of a file, and each header as written, by normalized column name."""

    headers: dict[str, str]
    records: list[Record]


def normalize_column_name(header: str) -> str:
    """Return `header` in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", header.strip("\ufeff\0 \t\r\n\xa0").lower())


def resolve_cell_path(directory: Path, cell: str) -> Path:
    """Return the path in `cell`, written with either kind of slash, relative to `directory`."""
    return directory / cell.replace("\\", "/")


def read_records(path: Path, required_columns: Collection[str]) -> list[Record]:
    """Return the rows below the first row that has all `required_columns` (normalized names)."""
    expected_header = f"the columns {', '.join(required_columns)}"
    return read_table(path, set(required_columns).issubset, expected_header).records


def read_table(path: Path, is_header: Callable[[list[str]], bool], expected_header: str) -> Table:
    """Read a UTF-8 CSV file or an XLSX workbook.

    Args:
        path: The file. The suffix `.xlsx` selects the workbook reader.
        is_header: Tests a row's normalized cells. Rows above the first match are titles.
        expected_header: Describes the header in the error raised when no row matches.
    """

    def find_header_index(rows: Iterable[list[str]]) -> int | None:
        for index, row in enumerate(islice(rows, MAX_HEADER_ROW)):
            if is_header([normalize_column_name(cell) for cell in row]):
                return index
        return None

    if path.suffix.lower() == ".xlsx":
        sheets = {
            title: (rows, index)
            for title, rows in _read_sheets(path)
            if (index := find_header_index(rows)) is not None
        }
        if len(sheets) > 1:
            raise CxrError(
                f"{path} has a table in each of the sheets {', '.join(sheets)}. "
                "Save each sheet as its own file."
            )
        if sheets:
            return _build_table(path, *sheets.popitem()[1])
    else:
        text = read_text(path)
        for delimiter in DELIMITERS:
            with suppress(csv.Error):  # A wrong delimiter can exceed the field size limit.
                rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
                if (index := find_header_index(rows)) is not None:
                    return _build_table(path, _parse_csv(path, text, delimiter), index)
    raise CxrError(f"{path} has no header row with {expected_header}.")


def read_text(path: Path) -> str:
    """Return the content of a UTF-8 file, without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise CxrError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CxrError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _parse_csv(path: Path, text: str, delimiter: str) -> list[list[str]]:
    """Parse strictly: in the default mode an unclosed quote consumes the following rows."""
    rows: list[list[str]] = []
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            # Two stray quotes are valid CSV: one cell that contains the rows between them.
            if any(_contains_row(cell, delimiter) for cell in row if "\n" in cell):
                raise csv.Error("the quoted cell contains the next row")
            rows.append(row)
    except csv.Error as error:
        raise CxrError(
            f"{path}, row {len(rows) + 1}: a quote is not closed at the end of its cell ({error}). "
            "Close or remove the quote."
        ) from None
    return rows


def _contains_row(cell: str, delimiter: str) -> bool:
    return delimiter in cell and bool(_FILE_NAME_PATTERN.search(cell.partition("\n")[2]))


def _read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Yield each sheet's title and rows. Vertically merged cells repeat their value."""
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise CxrError(f"{path} is not a readable XLSX workbook: {error}.") from None
    for sheet in workbook.worksheets:
        rows = [["" if value is None else str(value) for value in row] for row in sheet.values]
        for merged_range in sheet.merged_cells.ranges:
            column_index = merged_range.min_col - 1
            for row in rows[merged_range.min_row : merged_range.max_row]:
                row[column_index] = rows[merged_range.min_row - 1][column_index]
        yield sheet.title, rows


def _build_table(path: Path, rows: list[list[str]], header_index: int) -> Table:
    header_row = rows[header_index]
    columns = [normalize_column_name(header) for header in header_row]
    if duplicates := [name for name in columns if name and columns.count(name) > 1]:
        raise CxrError(
            f"{path}, row {header_index + 1}: two columns are named {duplicates[0]!r}. Remove one."
        )
    records = []
    for row_number, row in enumerate(rows[header_index + 1 :], header_index + 2):
        cells = [_clean_cell(cell) for cell in row]
        is_repeated_header = all(
            normalize_column_name(cell) == name for cell, name in zip(row, columns, strict=False)
        )
        if not any(cells) or is_repeated_header:
            continue
        location = f"{path}, row {row_number}"
        if any(cells[len(columns) :]):
            raise CxrError(
                f"{location}: {len(cells)} cells exceed the header's {len(columns)} columns. "
                "Quote a cell that contains the delimiter."
            )
        records.append(Record(location, dict(zip(columns, cells, strict=False))))
    headers = {name: text.strip() for name, text in zip(columns, header_row, strict=True) if name}
    return Table(headers, records)


def _clean_cell(cell: str) -> str:
    cell = cell.replace("\0", "").strip()
    if cell.startswith(("'=", "'+", "'-", "'@")):  # The apostrophe escapes a spreadsheet formula.
        return cell[1:]
    return "" if cell.lower() in MISSING_VALUES or cell.lower() in SPREADSHEET_ERRORS else cell
