"""Messages for the diagnostics of observations."""

from collections.abc import Sequence

import pandas as pd

from localcast.core.formatting import format_count, format_list, summarize_names
from localcast.core.quality_flags import QUALITY_FLAG_LABELS, QualityFlag
from localcast.core.time_steps import format_step
from localcast.core.unit_basis import UnitBasis
from localcast.core.variables import DAY, VARIABLES
from localcast.reporting.messages.provenance_labels import get_unit_basis_label
from localcast.reporting.messages.style import MessageStyle

_WET_BIAS = "so a model would learn a climate that is too wet"


def format_observations_read(
    style: MessageStyle,
    source: str,
    variables: list[str],
    site_count: int,
    sites: list[str],
    is_gridded: bool,
    step: pd.Timedelta,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
) -> str:
    names = [name for name in variables if name in VARIABLES]
    if custom_count := len(variables) - len(names):
        names.append(format_count(custom_count, "other column"))
    if len(sites) == site_count:
        site_text = format_list(sites)
    else:
        site_text = format_count(site_count, "cell" if is_gridded else "site")
    period = ""
    if start is not None and end is not None:
        start_text = style.format_time(start, step).removesuffix(" UTC")
        period = f" from {start_text} to {style.format_time(end, step)}"
    variable_text = _format_variables(names)
    return f"Read {source}: {variable_text} at {site_text}, every {format_step(step)}{period}."


def format_source_tables(style: MessageStyle, files: list[str], format_names: list[str]) -> str:
    return f"{summarize_names(files, 'file')} as {' and '.join(format_names)}"


def format_source_grid(style: MessageStyle, files: list[str]) -> str:
    return f"{summarize_names(files, 'file')} as a grid"


def format_values_rejected(style: MessageStyle, counts_by_flag: dict[str, int]) -> str:
    parts = [
        f"{count:,} {QUALITY_FLAG_LABELS[QualityFlag[flag.upper()]]}"
        for flag, count in counts_by_flag.items()
    ]
    return f"Values set aside: {', '.join(parts)}."


def format_table_diagnostics_truncated(style: MessageStyle, omitted_count: int) -> str:
    return f"There are {omitted_count:,} more notes like these."


def format_units_assumed(
    style: MessageStyle,
    variables_by_unit: dict[str, list[str]],
    basis: str,
    is_guidance: bool,
    includes_remedy: bool,
) -> str:
    parts = [f"{unit} for {_format_variables(names)}" for unit, names in variables_by_unit.items()]
    text = f"Assumed {'; '.join(parts)} ({get_unit_basis_label(UnitBasis(basis))})."
    if not includes_remedy:
        return text
    if is_guidance:
        return f"{text} If that is wrong, state the unit in the guidance's header."
    return f"{text} If that is wrong, give {style.format_option('units')}."


def format_units_converted(style: MessageStyle, variables_by_unit: dict[str, list[str]]) -> str:
    parts = [f"{_format_variables(names)} from {unit}" for unit, names in variables_by_unit.items()]
    return f"Converted {'; '.join(parts)}."


def format_temperature_unit_impossible(
    style: MessageStyle,
    source: str,
    column: str,
    out_of_range_fraction: float,
    unit: str,
    basis: str,
    basis_names: list[str],
) -> str:
    return (
        f'{out_of_range_fraction:.0%} of "{column}" in {source} is impossible in {unit} '
        f"({get_unit_basis_label(UnitBasis(basis), basis_names)})."
    )


def format_files_beside_grid_skipped(style: MessageStyle, files: list[str]) -> str:
    return f"Not read beside the grid: {format_list(files)}."


def format_coarse_sheet_skipped(style: MessageStyle, source: str) -> str:
    return f"{source} is not daily, and was not read."


def format_empty_table_skipped(style: MessageStyle, source: str) -> str:
    return f"{source} holds no dated numbers and was not read."


def format_station_values_from_model(style: MessageStyle) -> str:
    return "These values come from a weather model, not from instruments."


def format_date_order_used(style: MessageStyle, day_first: bool) -> str:
    return f"Dates have the {'day' if day_first else 'month'} first."


def format_swapped_dates_repaired(
    style: MessageStyle, column: str, source: str, row_count: int
) -> str:
    return (
        f'"{column}" in {source} has day and month swapped in {format_count(row_count, "row")}, '
        "so their dates were taken from the year, month and day columns."
    )


def format_local_midnight_timestamps(style: MessageStyle, source: str) -> str:
    return f"The days of {source} are stamped at local midnight in UTC."


def format_india_standard_time_assumed(style: MessageStyle) -> str:
    option = style.format_option("timezone")
    return f"IST is India Standard Time. For Ireland or Israel, give {option}."


def format_utc_stated(style: MessageStyle) -> str:
    return f"{_get_times_subject(style)} are in UTC, as the file states."


def format_utc_assumed(style: MessageStyle) -> str:
    return (
        "No time zone is stated, so times are taken as UTC. If they are local, give "
        f"{style.format_option('timezone')}."
    )


def format_utc_assumed_for_clean_table(style: MessageStyle) -> str:
    return f"{_get_times_subject(style)} are taken as UTC, as in every clean table."


def format_times_converted_by_offset(style: MessageStyle) -> str:
    return f"{_get_times_subject(style)} were moved to UTC by the file's offset."


def format_times_converted_from_solar_time(style: MessageStyle) -> str:
    return "Local solar times were moved to UTC."


def format_times_converted_from_zone(style: MessageStyle, timezone: str) -> str:
    return f"{_get_times_subject(style)} were moved from {timezone} to UTC."


def format_times_converted_from_standard_time(style: MessageStyle, timezone: str) -> str:
    return (
        f"{_get_times_subject(style)} were moved to UTC from the standard time of {timezone}, "
        "which they keep all year."
    )


def format_irregular_reports_aligned(style: MessageStyle, step: pd.Timedelta) -> str:
    return f"Irregular reports went to the nearest {format_step(step)}."


def format_multi_step_precipitation_rejected(style: MessageStyle) -> str:
    option = style.format_option("step")
    return f"Some rain totals cover several steps. A longer {option} can use them."


def format_resampled_to_daily(
    style: MessageStyle, source_step: pd.Timedelta, day_ends: str | None, timezone: str | None
) -> str:
    return (
        f"Days were built from readings every {format_step(source_step)}, and end at "
        f"{day_ends or 'midnight'}, {timezone or 'UTC'}."
    )


def format_series_empty(style: MessageStyle) -> str:
    return "It has no values."


def format_series_all_rejected(style: MessageStyle) -> str:
    return "All its values were set aside, as flagged or impossible."


def format_series_mostly_out_of_range(style: MessageStyle) -> str:
    return "Most of its values are impossible, so its unit may be wrong."


def format_series_too_short(style: MessageStyle, value_count: int) -> str:
    return f"It has too few values ({value_count})."


def format_precipitation_zeros_unreported(
    style: MessageStyle, missing_fraction: float, step: pd.Timedelta
) -> str:
    return (
        f"{_format_missing_precipitation(missing_fraction, step)}, and almost never as zero, "
        f"{_WET_BIAS}. If blank means dry, write 0 there."
    )


def format_precipitation_missing_when_dry(
    style: MessageStyle, missing_fraction: float, step: pd.Timedelta
) -> str:
    missing_text = _format_missing_precipitation(missing_fraction, step)
    return f"{missing_text}, mainly in dry weather, {_WET_BIAS}."


def format_precipitation_mostly_missing(
    style: MessageStyle, missing_fraction: float, step: pd.Timedelta
) -> str:
    missing_text = _format_missing_precipitation(missing_fraction, step)
    return f"{missing_text}, and it is unknown whether those were wet or dry."


def _get_times_subject(style: MessageStyle) -> str:
    """Return the subject for the input's times, which a page in another zone must distinguish."""
    return "The input's times" if style.timezone else "Times"


def _format_missing_precipitation(missing_fraction: float, step: pd.Timedelta) -> str:
    return f"Rain is not reported on {missing_fraction:.0%} of {'days' if step >= DAY else 'steps'}"


def _format_variables(names: Sequence[str]) -> str:
    """Join `names`, with a limit at which no known variable is elided."""
    return format_list(names, len(VARIABLES) + 1)
