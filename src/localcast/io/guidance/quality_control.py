"""Quality control of guidance, and the rejection of tables that are not one model's forecasts."""

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import BoolArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.formatting import format_count
from localcast.core.quality_flags import QualityFlag
from localcast.core.variables import AIR_TEMPERATURES, DAY, VARIABLES
from localcast.data.observations import ObservationDataset
from localcast.data.quality_control import (
    find_spikes,
    flag_causal,
    flag_crossed_extremes,
    flag_out_of_range,
    validate_extremes_order,
)
from localcast.data.units import is_fahrenheit

_MIN_MATCHING_TIMES = 30
"""A quarter needs this many valid times before its guidance can be rejected as an analysis."""
_MIN_CONFLICTING_RUNS = 3
"""A file that changes fewer runs than this is a revision, not a second model."""
_MAX_CROSSING_DEGREES = 7.0
"""The largest accepted tmin - tmax in °C. Providers forecast the daytime high and the overnight
low, which a warm front can cross."""
_MIN_FAHRENHEIT_BIAS = 15
"""In °C. A smaller median excess over the observations can be the bias of a model."""
_ROUNDING_TOLERANCE = 0.051
"""Values that differ by less than this are equal apart from rounding to one decimal."""
_CHECK_NAMES = {
    QualityFlag.OUT_OF_RANGE: "out_of_range",
    QualityFlag.CROSSED_EXTREMES: "crossed_extremes",
    QualityFlag.STUCK_SENSOR: "stuck",
    QualityFlag.SPIKE: "spike",
}
_ANALYSIS_REMEDY = (
    "That is an analysis, a reanalysis or a join of each run's first hours, and training on it "
    "would promise skill that no forecast has. Give archived forecasts, such as the guidance that "
    "localcast's fetch downloads."
)


def mask_invalid_guidance_rows(
    rows: pd.DataFrame, step: pd.Timedelta, diagnostics: list[Diagnostic]
) -> None:
    """Mask, in place, out-of-range values, crossed extremes and the spikes within each run.

    `rows` has `site`, `available`, `time` and values that are `step` apart. All leads of a run are
    available at once, so the spike test may use later leads. `diagnostics` is extended.
    """
    names = [name for name in rows if name in VARIABLES]
    dataset = xr.Dataset({name: ("row", rows[name].to_numpy()) for name in names})
    validate_extremes_order(dataset, "Swap the names tmax and tmin in the header of the guidance.")
    # The coarser leads of a run have totals over several steps, so the daily limit applies.
    flags = flag_out_of_range(dataset, pd.Timedelta(DAY))
    flag_crossed_extremes(dataset, flags, _MAX_CROSSING_DEGREES)
    order = np.lexsort([rows[name] for name in ("time", "available", "site")])
    keys = rows[["site", "available"]].take(order)
    run_ids = np.cumsum((keys != keys.shift()).any(axis=1).to_numpy())
    elapsed_times = rows["time"].to_numpy()[order] - rows["time"].min().to_datetime64()
    step_indices = elapsed_times // step.to_timedelta64()
    # Runs are moved far apart in time, so that no value is the neighbor of another run's.
    step_indices = step_indices + run_ids * (step_indices.max() + 10_000)
    for name in names:
        values = np.where(flags[name], np.nan, rows[name].to_numpy())[order]
        flags[name][order[find_spikes(name, step_indices, values, step)]] = QualityFlag.SPIKE
        _mask_flagged_guidance(rows, name, flags[name], diagnostics)


def mask_invalid_guidance_series(
    table: pd.DataFrame, step: pd.Timedelta, diagnostics: list[Diagnostic]
) -> None:
    """Mask, in place, spikes and stuck values in the series of successive runs at each lead.

    `table` has `site`, `issue_time`, `time` and the variables. The tests are causal: each value is
    compared with earlier runs only. `diagnostics` is extended.
    """
    names = [name for name in table if name in VARIABLES]
    issue_indices, issue_times = pd.factorize(table["issue_time"], sort=True)
    if len(issue_times) < 3 or not names:
        return
    issue_interval = max(step, pd.Timedelta(np.median(np.diff(issue_times))))
    leads = table["time"] - table["issue_time"]
    flags = {name: np.zeros(len(table), np.uint8) for name in names}
    columns = {name: table[name].to_numpy(float) for name in names}
    for rows in table.groupby("site").indices.values():
        lead_indices, distinct_leads = pd.factorize(leads.iloc[rows])
        index = (lead_indices, issue_indices[rows])
        arrays = np.full((len(names), len(distinct_leads), len(issue_times)), np.nan)
        arrays[:, *index] = [columns[name][rows] for name in names]
        # The tests take (site, time), so each lead is passed as a site.
        dataset = xr.Dataset(
            {name: (("site", "time"), array) for name, array in zip(names, arrays, strict=True)}
        )
        for name, lead_flags in flag_causal(dataset, {}, issue_interval).items():
            # Rounded forecasts of settled weather repeat for longer than observations do.
            is_stuck = lead_flags == QualityFlag.STUCK_SENSOR
            is_masked = (is_stuck & np.roll(is_stuck, 2, axis=1)) | (
                lead_flags == QualityFlag.SPIKE
            )
            flags[name][rows] = np.where(is_masked, lead_flags, 0)[index]
    for name in names:
        _mask_flagged_guidance(table, name, flags[name], diagnostics)


def reject_unlabeled_fahrenheit(table: pd.DataFrame, observations: ObservationDataset) -> None:
    """Raise `InputError` if the first site's first temperatures match the observations in °F.

    Winter values in °F are also plausible in °C, so the guidance alone does not reveal its unit.
    """
    site = table["site"].iloc[0]
    rows = table[table["site"] == site].drop_duplicates("time", keep="last").set_index("time")
    observed = observations.select_sites(observations.sites.get_indexer([site])).get_causal_values()
    for name in set(AIR_TEMPERATURES).intersection(table, observed):
        series = pd.Series(observed[name].to_numpy()[0], observed.indexes["time"])
        pairs = pd.DataFrame({"forecast": rows[name], "observed": series}).dropna().head(30)
        bias = (pairs["forecast"] - pairs["observed"]).median()
        if len(pairs) < 10 or bias < _MIN_FAHRENHEIT_BIAS:
            continue
        if is_fahrenheit(pairs["forecast"], pairs["observed"], min_excess=0, max_error=bias / 3):
            raise InputError(
                f"The guidance's {name} is typically {bias:.0f} degrees above what {site} "
                f'observed, as if it were in °F. State the unit in its header, as in "{name} (°F)".'
            )


def reject_analysis_as_guidance(table: pd.DataFrame, observations: ObservationDataset) -> None:
    """Raise `InputError` if the values of any calendar quarter are not forecasts.

    Forecasts of one valid time differ between runs a day apart, and differ from the observations.
    Only the first five sites are tested.
    """
    names = [name for name in (*AIR_TEMPERATURES, "precip") if name in table]
    rows = table[table["site"].isin(table["site"].unique()[:5])]
    for name in names:
        valid_rows = rows.dropna(subset=name)
        groups = valid_rows.groupby(["site", "time"]).agg(
            low=(name, "min"),
            high=(name, "max"),
            first=("issue_time", "min"),
            last=("issue_time", "max"),
        )
        groups = groups[(groups["last"] - groups["first"] >= DAY) & (groups["high"] != 0)]
        is_equal = (groups["high"] - groups["low"] < _ROUNDING_TOLERANCE).to_numpy()
        if quarter := _find_matching_quarter(groups["high"].droplevel("site"), is_equal):
            raise InputError(
                f"The guidance's {name} is the same at every lead in {quarter}. {_ANALYSIS_REMEDY}"
            )
    sites = observations.sites.intersection(rows["site"].unique())
    observed = observations.select_sites(observations.sites.get_indexer(sites)).get_causal_values()
    rows = rows[rows["time"] - rows["issue_time"] >= min(DAY, 3 * observations.step)]
    for name in (name for name in names if name in observed):
        series = observed[name].to_series().rename("truth")
        pairs = rows.join(series, on=["site", "time"]).dropna(subset=[name, "truth"])
        pairs = pairs[pairs["truth"] != 0]
        errors = pairs[name] - pairs["truth"]
        debiased_errors = errors - errors.groupby(pairs["site"]).transform("median")
        is_equal = (debiased_errors.abs() < _ROUNDING_TOLERANCE).to_numpy()
        if quarter := _find_matching_quarter(pairs.set_index("time")["truth"], is_equal):
            raise InputError(
                f"The guidance's {name} repeats the observations in {quarter}. {_ANALYSIS_REMEDY}"
            )


def reject_mixed_models(aligned_tables: list[pd.DataFrame], labels: list[str]) -> None:
    """Raise `InputError` if a table disagrees with the earlier ones in most runs that they share.

    A table that changes only one or two runs is a revision.
    """
    if len(aligned_tables) < 2:
        return
    keys = ["site", "available", "time"]
    rows = pd.concat(aligned_tables, keys=range(len(aligned_tables)), names=["table_index", None])
    rows = rows.reset_index("table_index")
    rows = rows[rows.duplicated(keys, keep=False)].reset_index(drop=True)
    columns = rows.columns.drop([*keys, "issue_time"])
    previous_rows = rows.groupby(keys)[columns].shift()
    table_indices, previous_indices = rows["table_index"], previous_rows["table_index"]
    differences = (rows[columns] - previous_rows).drop(columns="table_index").abs()
    is_compared = (table_indices != previous_indices) & differences.notna().any(axis=1)
    is_different = (differences > _ROUNDING_TOLERANCE).any(axis=1)[is_compared]
    conflict_fractions = is_different.groupby([table_indices, rows["available"]]).mean()
    for table_index, run_fractions in conflict_fractions.groupby("table_index"):
        conflict_count = int((run_fractions > 0.25).sum())
        if conflict_count >= max(_MIN_CONFLICTING_RUNS, (len(run_fractions) + 1) // 2):
            other_index = int(
                previous_indices[is_compared & (table_indices == table_index)].iloc[0]
            )
            shared_runs = format_count(len(run_fractions), "shared run")
            raise InputError(
                f"The guidance in {labels[other_index]} and in {labels[table_index]} disagrees in "
                f"{conflict_count:,} of {shared_runs}, so these seem to be two weather models. "
                "Give one of them, or one table with a column for each."
            )


def _find_matching_quarter(values: pd.Series, is_match: BoolArray) -> str | None:
    """Return the name of the first quarter in which 95% of `is_match` is True, or None.

    `values` is indexed by valid time. Quarters with few times or few distinct values are skipped.
    """
    cases = pd.DataFrame({"value": values.to_numpy(), "is_match": is_match, "time": values.index})
    quarters = cases.groupby(cases["time"].dt.to_period("Q")).agg(
        {"is_match": "mean", "time": "nunique", "value": "nunique"}
    )
    matching = quarters.query(f"is_match >= 0.95 and time >= {_MIN_MATCHING_TIMES} and value >= 10")
    return matching.index[0].strftime("quarter %q of %Y") if len(matching) else None


def _mask_flagged_guidance(
    rows: pd.DataFrame, name: str, flags: np.ndarray, diagnostics: list[Diagnostic]
) -> None:
    for flag in np.unique(flags[flags > 0]):
        count, check = int((flags == flag).sum()), _CHECK_NAMES[QualityFlag(flag)]
        diagnostics.append(
            Diagnostic("guidance_values_masked", variable=name, count=count, check=check)
        )
    if flags.any():
        rows[name] = rows[name].mask(flags > 0)
