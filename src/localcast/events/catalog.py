"""The catalog of named events and the rain classes.

Heat waves, cold waves, the rainy day and the rain classes follow the criteria of the India
Meteorological Department (IMD).
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.events.parser import convert_threshold

RainClassOverrides = str | Mapping[str, float | str] | None

RAINY_DAY = "rainy_day"
RAIN_CLASS_THRESHOLDS = {
    RAINY_DAY: 2.5,
    "very_light": 0.1,
    "light": 2.5,
    "moderate": 15.6,
    "heavy": 64.5,
    "very_heavy": 115.6,
    "extremely_heavy": 204.5,
}
"""Inclusive lower bounds in mm per day. Except for `RAINY_DAY`, a class ends at the next bound."""
MAX_CLASS_THRESHOLD_MM = 1e4


@dataclass(frozen=True)
class EventDefinition:
    """A named event. Both fields are templates for `str.format`."""

    description: str
    """For display only. Archived probabilities are joined on `compute_event_identifiers`."""
    expressions: tuple[str, ...]
    """Alternatives for one day. The first whose variables the model forecasts is used."""


def _build_imd_definition(description: str, expression: str) -> EventDefinition:
    return EventDefinition(
        f"{description}, by IMD's criteria applied to one site and day", (expression,)
    )


_WARM_ANOMALY, _COLD_ANOMALY = "anomaly(tmax) >= 4.5 c", "anomaly(tmin) <= -4.5 c"
EVENT_CATALOG = {
    "frost": EventDefinition("a low below 0 °C", ("tmin < 0 c",)),
    "heat wave": _build_imd_definition(
        "a high of 45 °C or more, or one at least 4.5 °C above normal that reaches 40 °C "
        "(30 °C where the normal high stays below 32 °C all year)",
        f"{_WARM_ANOMALY} and (tmax >= 40 c or tmax >= 30 c and highest_normal(tmax) < 32 c) "
        "or tmax >= 45 c",
    ),
    "heat wave plains": _build_imd_definition(
        "a high of 45 °C or more, or one at least 4.5 °C above normal that reaches 40 °C",
        f"{_WARM_ANOMALY} and tmax >= 40 c or tmax >= 45 c",
    ),
    "heat wave hills": _build_imd_definition(
        "a high at least 4.5 °C above normal that reaches 30 °C",
        f"{_WARM_ANOMALY} and tmax >= 30 c",
    ),
    "heat wave coast": _build_imd_definition(
        "a high at least 4.5 °C above normal that reaches 37 °C",
        f"{_WARM_ANOMALY} and tmax >= 37 c",
    ),
    "cold wave": _build_imd_definition(
        "a low of 0 °C or less that is at least 4.5 °C below normal (where the normal low stays "
        "above 5 °C all year: such a low of 10 °C or less, or any low of 4 °C or less)",
        f"{_COLD_ANOMALY} and tmin <= 0 c or "
        f"lowest_normal(tmin) > 5 c and ({_COLD_ANOMALY} and tmin <= 10 c or tmin <= 4 c)",
    ),
    "cold wave plains": _build_imd_definition(
        "a low of 4 °C or less, or one of 10 °C or less that is at least 4.5 °C below normal",
        f"{_COLD_ANOMALY} and tmin <= 10 c or tmin <= 4 c",
    ),
    "cold wave hills": _build_imd_definition(
        "a low of 0 °C or less that is at least 4.5 °C below normal",
        f"{_COLD_ANOMALY} and tmin <= 0 c",
    ),
    "cold wave coast": _build_imd_definition(
        "a low of 15 °C or less that is at least 4.5 °C below normal",
        f"{_COLD_ANOMALY} and tmin <= 15 c",
    ),
    "heavy rain": EventDefinition("{heavy:g} mm or more in a day", ("precip >= {heavy} mm",)),
    "snow": EventDefinition(
        "1 mm or more of precipitation on a day cold enough for snow",
        ("precip >= 1 mm and temp <= 1 c", "precip >= 1 mm and tmax <= 3 c"),
    ),
    "dry spell": EventDefinition(
        "less than {wet:g} mm in {step}, throughout the forecast", ("max(precip) < {wet} mm",)
    ),
}
STANDARD_EVENT_NAMES = ("frost", "cold wave", "heat wave", "heavy rain", "snow", "dry spell")


def resolve_rain_classes(
    overrides: RainClassOverrides, require_units: bool = False
) -> dict[str, float]:
    """Return `RAIN_CLASS_THRESHOLDS` updated by a mapping, or by text such as "heavy=2in,light=2".

    A number without a unit is in mm, or is rejected if `require_units`.
    """
    quantities = _parse_overrides(overrides)
    if quantities is None or not quantities.keys() <= RAIN_CLASS_THRESHOLDS.keys():
        raise InputError(
            Option("rain_classes"),
            " takes the lower bound of each class in mm, such as heavy=50,light=2, or with a unit, "
            f"such as heavy=2in, not {overrides!r}. The names are "
            f"{', '.join(RAIN_CLASS_THRESHOLDS)}.",
        )
    try:
        thresholds = RAIN_CLASS_THRESHOLDS | {
            name: convert_threshold(value, unit, "precip", require_units)
            for name, (value, unit) in quantities.items()
        }
    except InputError as error:
        raise InputError(
            f"Invalid value {overrides!r} for ", Option("rain_classes"), ". ", *error.parts
        ) from None
    rainy_day_threshold, *class_edges = thresholds.values()
    is_increasing = all(a < b for a, b in pairwise([0, *class_edges, MAX_CLASS_THRESHOLD_MM]))
    if not (0 < rainy_day_threshold < MAX_CLASS_THRESHOLD_MM and is_increasing):
        received = ", ".join(f"{name}={threshold:g}" for name, threshold in thresholds.items())
        raise InputError(
            "Rain class thresholds must be positive and rise from very_light on, but they would be "
            f"{received}. Set the other thresholds in ",
            Option("rain_classes"),
            " too.",
        )
    return thresholds


def _parse_overrides(overrides: RainClassOverrides) -> dict[str, tuple[float, str]] | None:
    """Return the number and unit by normalized class name, or None if `overrides` is malformed."""
    try:
        pairs = (
            [item.split("=") for item in overrides.split(",") if item.strip()]
            if isinstance(overrides, str)
            else dict(overrides or {}).items()
        )
        return {
            "_".join(name.lower().replace("-", " ").split()): _parse_amount(amount)
            for name, amount in pairs
        }
    except (ValueError, TypeError, AttributeError):
        return None


def _parse_amount(amount: float | str) -> tuple[float, str]:
    """Split "2 in" into its number and its unit, which is empty if there is none."""
    text = str(amount).strip().lower()
    number = re.sub(r"[a-z]+$", "", text)
    return float(number), text.removeprefix(number)


def get_class_event_name(class_name: str) -> str:
    """Return the event name of a rain class, such as "very heavy rain class" or "rainy day"."""
    label = class_name.replace("_", " ")
    return label if class_name == RAINY_DAY else f"{label} rain class"
