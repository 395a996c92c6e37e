"""Reader for the worksheets of xlsx, xls and ods files."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
import python_calamine

from localcast.core.errors import InputError
from localcast.io.tabular.header_detection import HEADER_SEARCH_ROWS, detect_header
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.subtables import split_subtables

MAX_WORKSHEET_CELLS = 50_000_000


def validate_worksheet_extents(archive: zipfile.ZipFile, filename: str) -> None:
    """Raise an `InputError` if an xlsx worksheet's dimension exceeds `MAX_WORKSHEET_CELLS`.

    A worksheet is loaded as a dense rectangle, so one distant cell can exhaust the memory.
    """
    for member in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            continue
        with archive.open(member) as stream:
            match = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"', stream.read(4096))
        if match:
            letters, row_number = match.groups()
            column_count = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
            if column_count * int(row_number) > MAX_WORKSHEET_CELLS:
                raise InputError(
                    f"A sheet of {filename} extends to cell {(letters + row_number).decode()}, "
                    f"past the limit of {MAX_WORKSHEET_CELLS:,} cells. Copy the table to a new "
                    "sheet, or save it as CSV."
                )


def read_workbook(content: bytes, template: RawTable) -> Iterator[RawTable]:
    """Yield the tables of each worksheet, or an empty one if it has content but no header."""
    workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    for name in workbook.sheet_names:
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = [list(map(_format_value, row)) for row in worksheet.to_python(skip_empty_area=False)]
        worksheet_template = replace(
            template, worksheet_name=name if len(workbook.sheet_names) > 1 else ""
        )
        if header := detect_header(rows[:HEADER_SEARCH_ROWS]):
            frame = pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str")
            yield from split_subtables(worksheet_template, header, frame.iloc[header.data_start :])
        elif rows:
            yield worksheet_template


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, timedelta):
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    if isinstance(value, datetime):
        # Workbooks store times as fractions of a day, which can fall just short of the second.
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds")
    return str(value)
