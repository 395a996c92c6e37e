"""Migrates an archive from format 1 to format 2, which adds the column `chances.event_id`.

Format 1 identified an event by its name and by the sentence in `meaning`. The definitions here are
a frozen copy of those that wrote it, and must not follow changes to `localcast.events.catalog`.
What a name computed also depended on the model's targets, step and horizon, which are recovered
for each issue time from the table `forecasts`.
"""

import logging
import re
import sqlite3
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import pandas as pd

from localcast.core.errors import InputError
from localcast.core.variables import DAY
from localcast.events.expressions import Event
from localcast.events.identifiers import compute_event_identifiers
from localcast.events.parser import normalize_expression, parse_expression
from localcast.features.task import ForecastTask

logger = logging.getLogger(__name__)


class _Format1Definition(NamedTuple):
    """Templates of the column `meaning` and of the expression, with thresholds in mm as fields."""

    meaning: str
    expression: str


_IMD_SUFFIX = ", by IMD's criteria for one place and day"
_WARM, _COLD = "anomaly(tmax) >= 4.5", "anomaly(tmin) <= -4.5"
_NAMED_EVENTS = {
    "frost": _Format1Definition("a low below 0 °C", "tmin < 0"),
    "heat wave": _Format1Definition(
        "a high 4.5 °C above normal that reaches 40 °C (30 °C in a cool climate), or one of 45 °C"
        + _IMD_SUFFIX,
        f"{_WARM} and (tmax >= 40 or tmax >= 30 and highest_normal(tmax) < 32) or tmax >= 45",
    ),
    "heat wave plains": _Format1Definition(
        "a high 4.5 °C above normal that reaches 40 °C, or one of 45 °C" + _IMD_SUFFIX,
        f"{_WARM} and tmax >= 40 or tmax >= 45",
    ),
    "heat wave hills": _Format1Definition(
        "a high 4.5 °C above normal that reaches 30 °C" + _IMD_SUFFIX, f"{_WARM} and tmax >= 30"
    ),
    "heat wave coast": _Format1Definition(
        "a high 4.5 °C above normal that reaches 37 °C" + _IMD_SUFFIX, f"{_WARM} and tmax >= 37"
    ),
    "cold wave": _Format1Definition(
        "a low 4.5 °C below normal and at most 0 °C (with mild winters: 10 °C, or any low of 4 °C)"
        + _IMD_SUFFIX,
        f"{_COLD} and tmin <= 0 or "
        f"lowest_normal(tmin) > 5 and ({_COLD} and tmin <= 10 or tmin <= 4)",
    ),
    "cold wave plains": _Format1Definition(
        "a low 4.5 °C below normal and at most 10 °C, or one of 4 °C or less" + _IMD_SUFFIX,
        f"{_COLD} and tmin <= 10 or tmin <= 4",
    ),
    "cold wave hills": _Format1Definition(
        "a low 4.5 °C below normal and at most 0 °C" + _IMD_SUFFIX, f"{_COLD} and tmin <= 0"
    ),
    "cold wave coast": _Format1Definition(
        "a low 4.5 °C below normal and at most 15 °C" + _IMD_SUFFIX, f"{_COLD} and tmin <= 15"
    ),
    "heavy rain": _Format1Definition("{lower} mm or more in a day", "precip >= {lower}"),
    "snow": _Format1Definition(
        "1 mm or more on a day cold enough for snow", "precip >= 1 and {cold_condition}"
    ),
    "dry spell": _Format1Definition(
        "never as much as {upper} mm in {step_label}", "max(precip) < {upper}"
    ),
}
_RAIN_CLASSES = dict.fromkeys(
    ("rainy day", "extremely heavy rain class"),
    _Format1Definition("{lower} mm or more", "{lower} <= precip"),
) | {
    f"{name} rain class": _Format1Definition(
        "{lower} mm to under {upper}", "{lower} <= precip < {upper}"
    )
    for name in ("very light", "light", "moderate", "heavy", "very heavy")
}
_DEFINITIONS = _NAMED_EVENTS | _RAIN_CLASSES
_DEFAULT_HEAVY_THRESHOLD = "64.5"
_NAME_PATTERN = re.compile(
    r"\b(?:{})\b(?!\s*[<>\[])".format(
        "|".join(
            name.replace(" ", "[ _-]?") for name in sorted(_NAMED_EVENTS, key=len, reverse=True)
        )
    )
)
_EXPRESSIONS_BY_COMPACT_NAME = {
    name.replace(" ", ""): definition.expression for name, definition in _NAMED_EVENTS.items()
}


def add_event_identifiers(connection: sqlite3.Connection) -> None:
    """Add and fill `chances.event_id` in the caller's transaction, changing no other value.

    A row whose definition cannot be recovered gets NULL, and so is never scored.
    """
    tasks = _read_forecast_tasks(connection)
    heavy_thresholds = _read_heavy_thresholds(connection)
    compute_identifiers = cache(_compute_format_1_identifiers)

    def find_identifier(issue_time: str, name: str, meaning: str, lead: int | str) -> str | None:
        if issue_time not in tasks:
            return None
        heavy_threshold = heavy_thresholds.get(issue_time, _DEFAULT_HEAVY_THRESHOLD)
        return compute_identifiers(name, meaning, tasks[issue_time], heavy_threshold).get(str(lead))

    connection.create_function("find_identifier", 4, find_identifier)
    connection.execute("ALTER TABLE chances ADD COLUMN event_id")
    connection.execute(
        "UPDATE chances SET event_id = find_identifier(issue_time, event, meaning, lead)"
    )


def _read_forecast_tasks(connection: sqlite3.Connection) -> dict[str, ForecastTask]:
    """Return the targets, step and horizon of the model that issued each forecast."""
    query = "SELECT issue_time, variable, max(lead), max(time) FROM forecasts GROUP BY 1, 2"
    rows_by_issue_time = defaultdict(list)
    for issue_time, *row in connection.execute(query):
        rows_by_issue_time[issue_time].append(row)
    tasks = {}
    for issue_time, rows in rows_by_issue_time.items():
        targets, last_leads, last_times = zip(*rows, strict=True)
        horizon = max(last_leads)
        step = (pd.Timestamp(max(last_times)) - pd.Timestamp(issue_time)) / horizon
        tasks[issue_time] = ForecastTask(targets, (), step, horizon)
    return tasks


def _read_heavy_thresholds(connection: sqlite3.Connection) -> dict[str, str]:
    """Return the threshold by issue time, for expressions such as "heavy rain and frost"."""
    query = (
        "SELECT DISTINCT issue_time, event, meaning FROM chances "
        "WHERE event IN ('heavy rain', 'heavy rain class')"
    )
    return {
        issue_time: fields["lower"]
        for issue_time, name, meaning in connection.execute(query)
        if (fields := _parse_meaning(name, meaning))
    }


def _parse_meaning(name: str, meaning: str | None) -> dict[str, str] | None:
    """Return the template fields of `meaning`, or None if it is not format 1's text for `name`."""
    if name not in _DEFINITIONS:
        return None
    pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.+)", re.escape(_DEFINITIONS[name].meaning))
    match = re.fullmatch(pattern, meaning or "")
    return match.groupdict() if match else None


def _compute_format_1_identifiers(
    name: str, meaning: str | None, task: ForecastTask, heavy_threshold: str
) -> Mapping[str, str]:
    """Return the identifiers by lead label, or none if the definition cannot be recovered."""
    fields = {
        "lower": heavy_threshold,
        "upper": "1" if task.step >= DAY else "0.1",
        "cold_condition": "temp <= 1" if "temp" in task.targets else "tmax <= 3",
    }

    def expand_name(match: re.Match[str]) -> str:
        template = _EXPRESSIONS_BY_COMPACT_NAME[re.sub("[ _-]", "", match[0])]
        return f"({template.format(**fields)})"

    if not meaning:
        text, name_count = _NAME_PATTERN.subn(expand_name, normalize_expression(name))
        use_daily_windows = name_count > 0
    elif (recorded_fields := _parse_meaning(name, meaning)) is not None:
        text = _DEFINITIONS[name].expression.format(**fields | recorded_fields)
        use_daily_windows = True
    else:
        logger.info("The archived event %r has the unknown meaning %r.", name, meaning)
        return {}
    try:
        expression, windows = parse_expression(text, task, use_daily_windows)
    except InputError as error:
        logger.info("The archived event %r cannot be parsed: %s", name, error)
        return {}
    return compute_event_identifiers(Event(name, expression, windows))
