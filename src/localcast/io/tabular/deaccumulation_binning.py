"""Binning of deaccumulated amounts whose periods differ from the step of the time grid."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, DatetimeArray, IntArray
from localcast.core.quality_flags import QualityFlag
from localcast.data.deaccumulation.conventions import DAY_SECONDS, HOUR_SECONDS
from localcast.data.deaccumulation.reports import INTERVAL_TOLERANCE
from localcast.data.time_grid import TimeGrid
from localcast.io.tabular.parsed_table import ParsedColumn, ParsedTable

_MIN_COVERAGE = 0.9
"""The fraction of a step that its shorter amounts must cover."""
_MIN_UNEVEN_PERIOD = 4 * HOUR_SECONDS
"""Readings at uneven hours, such as 09:00 and 15:00, each fill a step of 12 hours."""
_MIN_REGIME_FRACTION = 0.2
"""The fraction of the total duration that a period needs in order to define the time grid."""


def find_coarser_time_grid(tables: list[ParsedTable], step: pd.Timedelta) -> TimeGrid | None:
    """Return a time grid for the longest common precipitation period from `step` up to an hour.

    If the logging interval was shortened, the earlier amounts remain usable on that grid.
    """
    pairs = [
        (table.times[is_valid], column.period_seconds[is_valid])
        for table in tables
        for column in table.columns
        if column.period_seconds is not None and (is_valid := np.isfinite(column.values)).any()
    ]
    if not pairs:
        return None
    times, periods = (np.concatenate(arrays) for arrays in zip(*pairs, strict=True))
    lengths, counts = np.unique(periods, return_counts=True)
    is_candidate = (lengths > step.total_seconds()) & (lengths <= HOUR_SECONDS)
    is_candidate &= (DAY_SECONDS % lengths.clip(1) == 0) & (counts >= min(6, len(periods) / 2))
    total_seconds = np.minimum(periods, HOUR_SECONDS).sum()
    is_candidate &= lengths * counts >= _MIN_REGIME_FRACTION * total_seconds
    if not is_candidate.any():
        return None
    period = lengths[is_candidate][-1]
    return TimeGrid.fit(times[periods == period], pd.Timedelta(seconds=int(period)))


def bin_precipitation(
    table: ParsedTable, time_grid: TimeGrid, get_output_steps: Callable[[DatetimeArray], IntArray]
) -> list[ParsedTable]:
    """Return `table`, and its precipitation binned to `time_grid` if periods and steps differ.

    Shorter amounts are summed, and must cover their step. A longer amount is usable only within one
    step of the output, such as a day: it is given to its last step, and 0 to the others.
    `get_output_steps` maps times of `time_grid` to the indices of their output steps.
    """
    column = next((column for column in table.columns if column.period_seconds is not None), None)
    if column is None or column.period_seconds is None:
        return [table]
    rows = np.flatnonzero(np.isfinite(column.values))
    periods, ends = column.period_seconds[rows], table.times[rows].astype("M8[s]")
    starts = ends - periods.astype("m8[s]")
    first_steps = time_grid.find_nearest_indices(starts) + 1
    last_steps = time_grid.find_nearest_indices(ends)
    is_short = periods < min(time_grid.step_seconds / INTERVAL_TOLERANCE, _MIN_UNEVEN_PERIOD)
    if not is_short.any() and (first_steps == last_steps).all():
        return [table]
    midpoints = (ends - (periods // 2).astype("m8[s]")).astype(np.int64)
    midpoint_steps = -((time_grid.phase_seconds - midpoints) // time_grid.step_seconds)
    is_within_step = is_short | (first_steps > last_steps)
    first_steps, last_steps = (
        np.where(is_within_step, midpoint_steps, steps) for steps in (first_steps, last_steps)
    )
    is_split = (periods > INTERVAL_TOLERANCE * time_grid.step_seconds) & (
        get_output_steps(time_grid.get_times(first_steps))
        != get_output_steps(time_grid.get_times(last_steps))
    )
    amounts = pd.DataFrame(
        {
            "site": table.sites.codes[rows],
            "step": last_steps,
            "time": ends,
            "row": rows,
            "amount": np.where(is_split, np.nan, column.values[rows]),
            "reason": np.where(is_split, QualityFlag.MULTI_STEP_TOTAL, column.quality_flags[rows]),
            "coverage": np.where(is_short, periods / time_grid.step_seconds, 1),
        }
    ).drop_duplicates(["site", "time"], keep="last")
    filler_counts = np.where(is_split, 0, last_steps - first_steps)[amounts.index]
    fillers = amounts.loc[amounts.index.repeat(filler_counts)].assign(amount=0.0)
    fillers["step"] -= fillers.groupby(level=0).cumcount() + 1
    groups = pd.concat([fillers, amounts]).groupby(["site", "step"])
    steps = groups.agg({"row": "last", "reason": "max", "coverage": "sum"})
    steps["amount"] = groups["amount"].sum(skipna=False).round(6)
    is_incomplete = steps["coverage"] < _MIN_COVERAGE
    steps.loc[is_incomplete, ["amount", "reason"]] = np.nan, int(QualityFlag.INCOMPLETE)
    steps = steps.reset_index()
    binned = replace(
        table,
        times=time_grid.get_times(steps["step"].to_numpy()),
        sites=table.sites[steps["row"].to_numpy()],
        columns=[
            replace(
                column,
                values=steps["amount"].to_numpy(),
                quality_flags=steps["reason"].to_numpy(np.uint8),
                raw_values=column.raw_values.iloc[steps["row"].to_numpy()],
            )
        ],
    )
    remainder = _clear_rows(column, np.isfinite(column.values))
    columns = [remainder if other is column else other for other in table.columns]
    return [replace(table, columns=columns), binned]


def _clear_rows(column: ParsedColumn, is_cleared: BoolArray) -> ParsedColumn:
    reasons = np.where(is_cleared, 0, column.quality_flags).astype(np.uint8)
    return replace(
        column, values=np.where(is_cleared, np.nan, column.values), quality_flags=reasons
    )
