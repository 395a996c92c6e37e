"""The HTML fragments of the report that depend on the selected site."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from localcast.core.variables import get_variable
from localcast.reporting.display_options import DisplayOptions, format_probability
from localcast.reporting.event_tables import (
    describe_negligible_events,
    format_class_bounds,
    format_event_definition,
    format_event_title,
    format_lead_windows,
    select_displayed_events,
    select_rain_classes,
)
from localcast.reporting.forecast_tables import build_site_forecast_table
from localcast.reporting.site_forecast import EventProbability, SiteForecast
from localcast.reporting.templating import TEMPLATE_ENVIRONMENT
from localcast.reporting.text_summary import summarize_site_forecast

MAX_DISPLAYED_DAYS = 14
MAX_EVENT_TILES = 48
SHADE_THRESHOLDS = (0.025, 0.095, 0.245, 0.495, 0.745)
"""The probabilities at which the CSS classes s1 to s5 begin."""


def render_site_fragments(site: SiteForecast, display: DisplayOptions) -> dict[str, Markup]:
    """Return the HTML of the site's `summary`, `forecast_table` and `events`."""
    macros, probabilities = _load_macros(), site.event_probabilities
    rain_classes = select_rain_classes(probabilities)
    days = []
    if rain_classes:
        days = format_lead_windows(rain_classes[0].event, site.valid_times, display, short=True)
    class_rows = [
        (
            format_event_title(forecast.event),
            format_class_bounds(forecast.event, display),
            list(map(_format_with_shade, forecast.probability[:MAX_DISPLAYED_DAYS])),
        )
        for forecast in rain_classes
    ]
    event_tiles = [
        _build_event_tiles(forecast, site.valid_times, display)
        for forecast in select_displayed_events(probabilities)
    ]
    return {
        "summary": macros.render_summary(
            summarize_site_forecast(site, display), _build_day_cards(site, display)
        ),
        "forecast_table": macros.render_forecast_table(build_site_forecast_table(site, display)),
        "events": macros.render_events(
            event_tiles,
            describe_negligible_events(probabilities),
            days[:MAX_DISPLAYED_DAYS],
            class_rows,
            display.get_symbol("precip"),
        ),
    }


def render_skill_table(table: pd.DataFrame) -> Markup:
    """Return the HTML of one table of `build_skill_tables`."""
    return _load_macros().render_skill_table(table)


def _load_macros() -> Any:
    return TEMPLATE_ENVIRONMENT.get_template("site.html").module


def _build_day_cards(
    site: SiteForecast, display: DisplayOptions
) -> list[tuple[str, list[tuple[str, str]]]]:
    """Return each day's label and (variable, text) pairs for temperatures and wet probability."""
    names: list[str] = [name for name in ("tmax", "tmin") if name in site.variables]
    names = (
        names or [name for name in site.variables if get_variable(name).kind == "temperature"][:1]
    )
    rows = [
        [
            (name, f"{value:z.0f}°".replace("-", "−"))
            for value in display.convert_values(name, site.variables[name]["mean"])
        ]
        for name in names
    ]
    if "precip" in site.variables:
        probabilities = site.variables["precip"]["wet_probability"]
        rows.append([("precip", format_probability(value)) for value in probabilities])
    if not (display.is_daily and rows):
        return []
    cards = zip(display.format_short_dates(site.valid_times), *rows, strict=True)
    return [(day, values) for day, *values in cards][:MAX_DISPLAYED_DAYS]


def _build_event_tiles(
    forecast: EventProbability, valid_times: pd.DatetimeIndex, display: DisplayOptions
) -> dict[str, Any]:
    """Return an event's template context. A tile is (label, probability, shade, climatology)."""
    labels = format_lead_windows(forecast.event, valid_times, display, short=True)
    tiles = [
        (
            label.replace(" to ", "\nto "),
            *_format_with_shade(probability),
            format_probability(climatology),
        )
        for label, probability, climatology in zip(
            labels, forecast.probability, forecast.climatological_probability, strict=True
        )
    ]
    return {
        "title": format_event_title(forecast.event),
        "definition": format_event_definition(forecast.event, display),
        "overall_tile": tiles[-1],
        "window_tiles": tiles[:-1][:MAX_EVENT_TILES],
        "has_wide_tiles": not display.is_daily,
    }


def _format_with_shade(probability: float) -> tuple[str, int]:
    """Return the formatted probability and the index of its background shade, from 0 to 5."""
    shade_index = sum(probability >= threshold for threshold in SHADE_THRESHOLDS)
    return format_probability(probability), shade_index
