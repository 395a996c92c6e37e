"""Formats event definitions and event probabilities as sentences and tables."""

from collections.abc import Sequence
from itertools import groupby

import pandas as pd

from localcast.core.formatting import ANY_LEAD_LABEL, format_list
from localcast.core.variables import get_variable
from localcast.events.expressions import BooleanExpression, BooleanOperation, Event
from localcast.reporting.display_options import (
    NEGLIGIBLE_PROBABILITY,
    DisplayOptions,
    format_probability,
)
from localcast.reporting.site_forecast import EventProbability

OPERATOR_LABELS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
REDUCTION_LABELS = {"sum": "total", "min": "lowest", "max": "highest", "mean": "mean"}
MEASURE_TEMPLATES = {
    "value": "{}",
    "anomaly": "departure from normal of the {}",
    "highest_normal": "year's highest normal {}",
    "lowest_normal": "year's lowest normal {}",
}


def format_event_title(event: Event) -> str:
    """Return the capitalized name of a named event, or an expression as the user typed it."""
    name = event.name.removesuffix(" rain class")
    return name.capitalize() if event.description else name


def format_event_definition(event: Event, display: DisplayOptions) -> str:
    """Return the event's definition in words, with units."""
    return event.description or _describe_rule(event.expression, display)


def format_lead_windows(
    event: Event, valid_times: pd.DatetimeIndex, display: DisplayOptions, short: bool = False
) -> list[str]:
    """Return the dates of each of the event's lead windows. `valid_times` has shape (lead,)."""
    dates = display.format_short_dates(valid_times) if short else display.format_dates(valid_times)
    return [
        "At least once"
        if label == ANY_LEAD_LABEL
        else " to ".join(dict.fromkeys(dates[lead - 1] for lead in window))
        for label, window in event.windows_by_label.items()
    ]


def format_class_bounds(event: Event, display: DisplayOptions) -> str:
    """Return the bounds of a rain class, as "2.5–15.6", or as "204.5+" for the highest class."""
    assert not isinstance(event.expression, BooleanOperation)
    bounds = [
        f"{display.convert_values('precip', bound):.4g}" for _, bound in event.expression.bounds
    ]
    return f"{bounds[0]}+" if len(bounds) == 1 else "–".join(bounds)


def describe_event_probability(
    forecast: EventProbability, valid_times: pd.DatetimeIndex, display: DisplayOptions
) -> str:
    """Return a sentence with the probability over the entire period, and its likeliest window."""
    event, probability = forecast.event, forecast.probability
    windows = format_lead_windows(event, valid_times, display)
    prefix = f"{format_event_title(event)}: {format_probability(probability[-1])}"
    climatology = f"(usually {format_probability(forecast.climatological_probability[-1])})"
    if not event.has_union_window:
        return f"{prefix} {'for' if ' to ' in windows[0] else 'on'} {windows[0]} {climatology}."
    text, peak_index = f"{prefix} at least once {climatology}", int(probability[:-1].argmax())
    if probability[peak_index] >= NEGLIGIBLE_PROBABILITY:
        peak = format_probability(probability[peak_index])
        text += f", likeliest on {windows[peak_index]} ({peak})"
    return text + "."


def describe_negligible_events(forecasts: Sequence[EventProbability]) -> list[str]:
    """Return a sentence that lists the negligible events, or no sentence if there are none."""
    names = [forecast.event.name for forecast in forecasts if forecast.is_negligible]
    return [f"Under 1%: {format_list(names, 9)}."] if names else []


def select_displayed_events(forecasts: Sequence[EventProbability]) -> list[EventProbability]:
    """Return the forecasts that are neither rain classes nor negligible."""
    return [
        forecast
        for forecast in forecasts
        if forecast.event.kind != "rain_class" and not forecast.is_negligible
    ]


def select_rain_classes(forecasts: Sequence[EventProbability]) -> list[EventProbability]:
    return [forecast for forecast in forecasts if forecast.event.kind == "rain_class"]


def build_event_tables(
    forecasts: Sequence[EventProbability], valid_times: pd.DatetimeIndex, display: DisplayOptions
) -> list[pd.DataFrame]:
    """Return tables with a row per lead window and a column per repeating event.

    Events with identical lead windows share a table.
    """
    repeating = [item for item in select_displayed_events(forecasts) if item.event.has_union_window]
    tables = []
    for _, group in groupby(sorted(repeating, key=_get_window_key), _get_window_key):
        members = list(group)
        windows = format_lead_windows(members[0].event, valid_times, display)
        columns = {format_event_title(item.event): _format_column(item) for item in members}
        tables.append(pd.DataFrame({display.time_heading: windows, **columns}))
    return tables


def build_rain_class_table(
    forecasts: Sequence[EventProbability], valid_times: pd.DatetimeIndex, display: DisplayOptions
) -> pd.DataFrame | None:
    """Return a row per day and a column per rain class, whose heading has its lower bound."""
    rain_classes = select_rain_classes(forecasts)
    if not rain_classes:
        return None
    days = format_lead_windows(rain_classes[0].event, valid_times, display, not display.is_daily)
    columns = {display.time_heading: days}
    for forecast in rain_classes:
        lower_bound = format_class_bounds(forecast.event, display).split("–")[0]
        heading = f"{format_event_title(forecast.event)} {lower_bound}".replace(" ", "\n")
        columns[heading] = list(map(format_probability, forecast.probability))
    return pd.DataFrame(columns)


def format_event_legend(
    forecasts: Sequence[EventProbability], display: DisplayOptions
) -> list[str]:
    """Return the definition of each displayed event."""
    return [
        f"{format_event_title(item.event)}: {format_event_definition(item.event, display)}."
        for item in select_displayed_events(forecasts)
    ]


def _format_column(forecast: EventProbability) -> list[str]:
    pairs = zip(forecast.probability, forecast.climatological_probability, strict=True)
    return [
        f"{format_probability(probability)} {f'({format_probability(climatology)})':>6}"
        for probability, climatology in pairs
    ]


def _get_window_key(forecast: EventProbability) -> tuple[int, list[tuple[int, int]]]:
    """Return a key that sorts events with more lead windows first, and groups identical ones."""
    return -len(forecast.event.windows), list(forecast.event.windows)


def _describe_rule(
    rule: BooleanExpression, display: DisplayOptions, is_nested: bool = False
) -> str:
    if isinstance(rule, BooleanOperation):
        operands = [_describe_rule(operand, display, is_nested=True) for operand in rule.operands]
        text = f" {rule.operator} ".join(operands)
        return f"({text})" if is_nested and rule.operator == "or" else text
    term, name = rule.term, rule.term.variable
    subject = MEASURE_TEMPLATES[term.measure].format(get_variable(name).label.lower())
    if not term.is_stepwise and term.measure in ("value", "anomaly"):
        subject = f"{REDUCTION_LABELS[term.reduction]} {subject}"
    converter = display.convert_differences if term.measure == "anomaly" else display.convert_values
    symbol = display.get_symbol(name)
    conditions = [
        f"{OPERATOR_LABELS[operator]} {converter(name, bound):.5g} {symbol}".strip()
        for operator, bound in rule.bounds
    ]
    return f"{subject} {' and '.join(conditions)}"
