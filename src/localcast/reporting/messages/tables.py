"""Messages for the diagnostics of tabular input."""

from localcast.core.formatting import format_count, format_list
from localcast.reporting.messages.style import MessageStyle


def format_truncated_value_dropped(
    style: MessageStyle, filename: str, line_number: int, value: str
) -> str:
    return (
        f'{filename} ends in the middle of line {line_number:,}, so its last number, "{value}", '
        "was not read. Download the file again, or add a line break if the line is complete."
    )


def format_misaligned_rows_dropped(
    style: MessageStyle, table: str, row_count: int, first_line: int
) -> str:
    return (
        f"{table} has more or fewer values than column names in {row_count:,} of its rows, first "
        f"on line {first_line}; those rows were not read."
    )


def format_undated_rows_dropped(
    style: MessageStyle, table: str, row_count: int, example_row: int, example_text: str
) -> str:
    rows = format_count(row_count, "row")
    example = f'row {example_row}: "{example_text}"' if example_text else f"row {example_row}"
    return f"Skipped {rows} of {table} with no valid date ({example})."


def format_column_mostly_text(style: MessageStyle, table: str, header: str, example: str) -> str:
    return f'"{header}" in {table} is mostly text ("{example}").'


def format_columns_read_as_sites(style: MessageStyle, table: str) -> str:
    return f"Each column of {table} is read as a site."


def format_variable_inferred_from_context(
    style: MessageStyle, table: str, variable: str, context: str
) -> str:
    option = style.format_option("variable")
    return (
        f'The numbers in {table} are read as {variable}, because of "{context}". If they are '
        f"another variable, set {option}."
    )


def format_air_temperature_not_found(style: MessageStyle, candidate_headers: list[str]) -> str:
    candidates = format_list([f'"{header}"' for header in candidate_headers], 12)
    option = style.format_option("columns", {candidate_headers[0]: "temp"})
    return (
        f"No air temperature was found. Candidate columns: {candidates}. If one of them is the "
        f"air temperature, map it to temp, tmax or tmin, as in {option}."
    )


def format_site_option_ignored(style: MessageStyle, site: str) -> str:
    option = style.format_option("site", site)
    return f"The data names its sites, so {option} is not used."


def format_typical_year_file(style: MessageStyle, filename: str) -> str:
    return f"{filename} is a typical year: each month comes from a different year."
