"""Messages for the diagnostics of site matching and of a model's provenance."""

import pandas as pd

from localcast.core.formatting import format_count, format_list
from localcast.core.variables import get_variable
from localcast.reporting.messages.style import MessageStyle


def format_missing_model_inputs(style: MessageStyle, variables: list[str]) -> str:
    return f"The data has no {format_list(variables)}, which the model can use."


def format_missing_guidance_inputs(style: MessageStyle, columns: list[str]) -> str:
    return f"The guidance has no {format_list(columns)}, which the model can use."


def format_guidance_not_given(style: MessageStyle) -> str:
    return (
        "No guidance was given, so the forecasts come from history alone. "
        f"Add {style.format_option('guidance')}."
    )


def format_unseen_sites(style: MessageStyle, sites: list[str]) -> str:
    return (
        f"The model has not seen {format_list(sites)}. The normals come from the site's own "
        "history, and the model's earlier scores do not cover it."
    )


def format_site_position_conflict(
    style: MessageStyle, site: str, trained_site: str, distance_km: float
) -> str:
    return f"{site}: {_describe_conflict(trained_site, distance_km)}."


def format_target_without_history(style: MessageStyle, variable: str, sites: list[str]) -> str:
    return (
        f"{get_variable(variable).sentence_subject} is not forecast at {format_list(sites)}, "
        "because it has no usable history there."
    )


def format_no_seasonal_climatology(
    style: MessageStyle, sites: list[str], variables: list[str]
) -> str:
    return (
        f"For the {_format_labels(variables)} at {format_list(sites)}, the model has not seen all "
        "seasons. The normals there are plain averages of the record, and events that depend on "
        "normals, such as heat waves, are not forecast."
    )


def format_site_too_distant(
    style: MessageStyle,
    sites: list[str],
    min_distance_km: float,
    max_distance_km: float,
    limit_km: float,
) -> str:
    return _format_rejection(
        sites,
        f"{_describe_distance(sites, min_distance_km, max_distance_km)} from the nearest site "
        f"that the model was trained on, and the limit is {limit_km:g} km. "
        "Train a model on its own data",
    )


def format_site_outside_trained_grid(
    style: MessageStyle, sites: list[str], min_distance_km: float, max_distance_km: float
) -> str:
    return _format_rejection(
        sites,
        f"{_describe_distance(sites, min_distance_km, max_distance_km)} from the nearest cell that "
        "the model was trained on, outside its area. Train a model that covers the location",
    )


def format_grid_model_needs_coordinates(style: MessageStyle, sites: list[str]) -> str:
    return _format_rejection(
        sites, "a grid's model forecasts only inside its own area. Add lat and lon columns"
    )


def format_preset_is_site_specific(style: MessageStyle, sites: list[str]) -> str:
    return _format_rejection(
        sites, "this preset has a network for each site that it was trained on. Train it there"
    )


def format_preset_needs_coordinates(style: MessageStyle, sites: list[str]) -> str:
    return _format_rejection(
        sites, "this preset takes a site's position as an input. Add lat and lon columns"
    )


def format_site_outside_preset_area(style: MessageStyle, sites: list[str], distance_km: int) -> str:
    return _format_rejection(
        sites,
        f"it lies {distance_km:,} km outside the area that this preset was trained on. "
        "Train it there",
    )


def format_unseen_site_history_too_short(
    style: MessageStyle, sites: list[str], trained_sites: list[str], min_steps: int
) -> str:
    return _format_rejection(
        sites,
        f"the model knows only {format_list(trained_sites)}, and a new site needs {min_steps} "
        "steps of history for its normals. Give more history, or give the site the name that the "
        f"model knows, in the file or with {style.format_option('site')}",
    )


def format_relocated_site_history_too_short(
    style: MessageStyle, site: str, trained_site: str, distance_km: float, min_steps: int
) -> str:
    return _format_rejection(
        [site],
        f"{_describe_conflict(trained_site, distance_km)}, and a new site needs {min_steps} steps "
        "of history for its normals. Give more history, or correct the coordinates",
    )


def format_data_split_periods(
    style: MessageStyle,
    start: pd.Timestamp,
    train_end: pd.Timestamp,
    validation_end: pd.Timestamp,
    test_end: pd.Timestamp | None,
    step: pd.Timedelta,
) -> str:
    periods = (
        ("Training", start, train_end),
        ("validation", train_end + step, validation_end),
        ("test", validation_end + step, test_end),
    )
    phrases = [
        f"{name} {style.format_time(first, step)} to {style.format_time(last, step)}"
        for name, first, last in periods
        if last is not None and first <= last
    ]
    return "; ".join(phrases) + "."


def format_trained_on_sites(
    style: MessageStyle, sites: list[str], cutoff: pd.Timestamp, step: pd.Timedelta
) -> str:
    return _format_training_area(format_list(sites), style.format_time(cutoff, step))


def format_trained_on_grid(
    style: MessageStyle,
    cell_count: int,
    corner_cells: list[str],
    cutoff: pd.Timestamp,
    step: pd.Timedelta,
) -> str:
    area = f"{format_count(cell_count, 'cell')} from {' to '.join(corner_cells)}"
    return _format_training_area(area, style.format_time(cutoff, step))


def format_model_is_preset(style: MessageStyle, preset: str, source: str) -> str:
    return (
        f"It is the {preset} preset, after {source}. Its scaler and weights come from the training "
        "period, and its ranges from validation errors."
    )


def format_model_is_ridge_only(style: MessageStyle, variables: list[str]) -> str:
    return (
        f"For the {_format_labels(variables)}, the networks' correction got no weight, because it "
        "did not help on held-out dates. The mean forecast from history is the ridge regression's."
    )


def format_reanalysis_scores_are_optimistic(style: MessageStyle) -> str:
    return (
        "The data is reanalysis: a weather model's estimate for an area. Scores against it are not "
        "scores against observations, and errors at a real station will be larger."
    )


def _format_labels(variables: list[str]) -> str:
    return format_list([get_variable(name).label.lower() for name in variables])


def _format_rejection(sites: list[str], reason: str) -> str:
    return f"No forecast for {format_list(sites)}: {reason}."


def _format_training_area(area: str, cutoff: str) -> str:
    return f"The model learned from {area} through {cutoff}, and from nothing later."


def _describe_conflict(trained_site: str, distance_km: float) -> str:
    return (
        f"its coordinates are {distance_km:,.0f} km from those of the trained site {trained_site}, "
        "so it is another site"
    )


def _describe_distance(sites: list[str], min_distance_km: float, max_distance_km: float) -> str:
    bounds = dict.fromkeys(f"{distance:,.0f}" for distance in (min_distance_km, max_distance_km))
    return f"{'they lie' if len(sites) > 1 else 'it lies'} {' to '.join(bounds)} km"
