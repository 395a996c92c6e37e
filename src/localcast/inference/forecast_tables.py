"""Conversion of forecast datasets to long tables and to CF-compliant datasets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.formatting import parse_lead_labels
from localcast.core.variables import VARIABLES, get_variable, round_registered_variables
from localcast.data.grid import Grid
from localcast.events.catalog import RAIN_CLASS_THRESHOLDS, get_class_event_name

ROW_DIMS = ("site", "issue_time", "lead", "variable")
OPTIONAL_COLUMNS = {
    "wet_probability": "wet_probability",
    "last_observation_time": "last_observation",
    "is_unseen_site": "unseen",
    "is_guided": "guided",
    "observed": "observed",
}
"""The public column of each variable that a forecast dataset may have, in the table's order."""
EVENT_COLUMNS = {
    "event_probability": "probability",
    "climatological_event_probability": "usual",
    "event_outcome": "observed",
}
"""The public column of each event variable."""
DECIMALS = 4


def format_quantile_column(quantile_level: float) -> str:
    """Return the column name of a quantile level, such as "q10" for 0.1."""
    return f"q{100 * quantile_level:g}"


def build_forecast_table(forecasts: xr.Dataset) -> pd.DataFrame:
    """Return one system's forecasts with a row per site, issue time, lead and variable."""
    forecasts = _wrap_directions(forecasts)
    is_precipitation = xr.DataArray(forecasts.indexes["variable"] == "precip", dims="variable")
    row_sizes = forecasts["mean"].transpose(*ROW_DIMS).variable.sizes

    def flatten_array(array: xr.DataArray) -> np.ndarray:
        return array.variable.set_dims(row_sizes).transpose(*ROW_DIMS).to_numpy().ravel()

    def flatten_index(dim: str) -> pd.Index:
        indices = flatten_array(xr.DataArray(range(forecasts.sizes[dim]), dims=dim))
        return forecasts.indexes[dim].take(indices)

    columns = {dim: flatten_index(dim) for dim in ROW_DIMS[:3]}
    columns |= {"time": flatten_array(forecasts["time"]), "variable": flatten_index("variable")}
    columns["mean"] = flatten_array(forecasts["mean"])
    for index, quantile_level in enumerate(forecasts.indexes["quantile_level"]):
        quantile = forecasts["quantiles"].isel(quantile_level=index)
        columns[format_quantile_column(quantile_level)] = flatten_array(quantile)
    for name, column in OPTIONAL_COLUMNS.items():
        if name in forecasts:
            columns[column] = flatten_array(forecasts[name])
    for name, probability in _extract_rain_class_probabilities(forecasts).items():
        columns[name] = flatten_array(probability.where(is_precipitation))
    table = pd.DataFrame(columns)[flatten_array(forecasts["is_available"])]
    return round_registered_variables(table.reset_index(drop=True), DECIMALS)


def build_event_table(forecasts: xr.Dataset, step: pd.Timedelta) -> pd.DataFrame:
    """Return the model's and climatology's event probabilities by site, issue time and window."""
    if "event_probability" not in forecasts:
        columns = ["site", "issue_time", "event", "lead", "start", "end", "probability", "usual"]
        return pd.DataFrame(columns=columns)
    names = [name for name in EVENT_COLUMNS if name in forecasts]
    values = forecasts[names].reset_coords(drop=True).astype(float).round(DECIMALS)
    table = values.to_dataframe(["site", "issue_time", "lead_window"])
    table = table.dropna(subset="event_probability").rename(columns=EVENT_COLUMNS).reset_index()
    window_indices = table.pop("lead_window").to_numpy()
    labels = parse_lead_labels(forecasts["lead_window_label"].to_numpy())
    window_columns = {
        "event": pd.array(forecasts["event"].to_numpy(), "str")[window_indices],
        "lead": np.array(labels, object)[window_indices],
        "start": table["issue_time"] + forecasts["first_lead"].to_numpy()[window_indices] * step,
        "end": table["issue_time"] + forecasts["last_lead"].to_numpy()[window_indices] * step,
    }
    return pd.concat([table.iloc[:, :2].assign(**window_columns), table.iloc[:, 2:]], axis=1)


def build_scenario_table(forecasts: xr.Dataset) -> pd.DataFrame:
    """Return a row per site, issue time, scenario and valid time, and a column per variable."""
    dataset = _split_scenarios_by_variable(forecasts).reset_coords("time").reset_coords(drop=True)
    table = dataset.to_dataframe(["site", "issue_time", "scenario", "lead"])
    names = forecasts.indexes["variable"]
    values = table[names].astype(float).round(dict.fromkeys(VARIABLES, DECIMALS))
    return pd.concat([table["time"], values], axis=1).droplevel("lead").reset_index()


def iter_cf_datasets(chunks: Iterable[xr.Dataset], grid: Grid | None) -> Iterator[xr.Dataset]:
    """Yield `chunks` as CF datasets. On a `grid`, yield bands of whole rows from south to north."""
    if grid is None:
        yield from map(_to_cf_dataset, chunks)
        return

    def build_band(band_chunks: list[xr.Dataset], rows: slice) -> xr.Dataset:
        dataset = _to_cf_dataset(xr.concat(band_chunks, "site")).reset_coords("unseen")
        band_grid = replace(grid, lat=grid.lat[rows])
        return band_grid.unstack_to_grid(dataset.assign(unseen=dataset["unseen"] * 1.0))

    pending_chunks: list[xr.Dataset] = []
    start_row = 0
    for chunk in chunks:
        first_row = int(np.searchsorted(grid.lat, chunk["lat"][0]))
        if pending_chunks and pending_chunks[0]["lat"][0] < chunk["lat"][0]:
            # The rows before this chunk's first row are complete.
            pending = xr.concat(pending_chunks, "site")
            is_complete = (pending["lat"] < chunk["lat"][0]).to_numpy()
            pending_chunks = [] if is_complete.all() else [pending.isel(site=~is_complete)]
            yield build_band([pending.isel(site=is_complete)], slice(start_row, first_row))
            start_row = first_row
        pending_chunks.append(chunk)
    yield build_band(pending_chunks, slice(start_row, None))


def _to_cf_dataset(forecasts: xr.Dataset) -> xr.Dataset:
    """Return separate arrays for each variable, so that each can have a `units` attribute."""
    if "scenarios" in forecasts:
        dataset = _split_scenarios_by_variable(forecasts)
    else:
        dataset = _split_marginals_by_variable(forecasts)
    dataset = dataset.rename(is_unseen_site=OPTIONAL_COLUMNS["is_unseen_site"])
    dataset = dataset.assign_attrs(Conventions="CF-1.10", source="localcast")
    dataset["issue_time"].attrs["standard_name"] = "forecast_reference_time"
    dataset["time"].attrs["standard_name"] = "time"
    dataset["lead"].attrs["long_name"] = "steps after the issue time"
    return dataset


def _split_scenarios_by_variable(forecasts: xr.Dataset) -> xr.Dataset:
    arrays = {}
    for name in forecasts.indexes["variable"]:
        variable = get_variable(name)
        values = forecasts["scenarios"].sel(variable=name, drop=True).drop_vars("is_available")
        arrays[name] = (values % 360 if variable.kind == "direction" else values).assign_attrs(
            long_name=variable.label, **({"units": variable.unit} if variable.unit else {})
        )
    scenario_numbers = 1 + np.arange(forecasts.sizes["scenario"])
    coords = {"scenario": ("scenario", scenario_numbers, {"standard_name": "realization"})}
    return xr.Dataset(arrays, coords).transpose("scenario", ...)


def _split_marginals_by_variable(forecasts: xr.Dataset) -> xr.Dataset:
    forecasts = _wrap_directions(forecasts).rename(quantile_level="quantile").sortby("quantile")
    arrays = {}
    for name in forecasts.indexes["variable"]:
        variable = get_variable(name)
        selection = forecasts.sel(variable=name, drop=True).drop_vars("is_available")
        unit_attrs = {"units": variable.unit} if variable.unit else {}
        for statistic, suffix, description in (
            ("mean", "", "forecast mean"),
            ("quantiles", "_quantiles", "forecast quantiles"),
            ("observed", "_observed", "as observed"),
        ):
            if statistic in selection:
                attrs = {"long_name": f"{variable.label}, {description}", **unit_attrs}
                arrays[name + suffix] = selection[statistic].assign_attrs(attrs)
        arrays[f"{name}_last_observation"] = selection["last_observation_time"]
        if "is_guided" in selection:
            arrays[f"{name}_guided"] = selection["is_guided"] * np.float32(1)
        if variable.kind == "rain":
            arrays["wet_probability"] = selection["wet_probability"].assign_attrs(units="1")
    for name, probability in _extract_rain_class_probabilities(forecasts).items():
        arrays[name] = probability.assign_attrs(units="1")
    return xr.Dataset(arrays)


def _extract_rain_class_probabilities(forecasts: xr.Dataset) -> dict[str, xr.DataArray]:
    """Return each rain class's probability by lead. It is empty unless the step is one day."""
    if "event_probability" not in forecasts:
        return {}
    probability = xr.DataArray(forecasts["event_probability"].variable).rename(lead_window="lead")
    event_names = forecasts["event"].to_numpy()
    is_single_lead = forecasts["first_lead"] == forecasts["last_lead"]
    is_daily_class = ((forecasts["event_kind"] == "rain_class") & is_single_lead).to_numpy()
    return {
        f"{name}_probability": probability.isel(lead=mask)
        for name in RAIN_CLASS_THRESHOLDS
        if (mask := is_daily_class & (event_names == get_class_event_name(name))).any()
    }


def _wrap_directions(forecasts: xr.Dataset) -> xr.Dataset:
    """Wrap direction quantiles to [0, 360). They increase clockwise and can pass through north."""
    is_circular = [get_variable(name).kind == "direction" for name in forecasts.indexes["variable"]]
    if not any(is_circular):
        return forecasts
    quantiles = forecasts["quantiles"]
    return forecasts.assign(
        quantiles=quantiles.where(~xr.DataArray(is_circular, dims="variable"), quantiles % 360)
    )
