"""Selection of the events of a forecast or backtest: requested, standard and rain classes."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import DAY, get_wet_threshold
from localcast.events.catalog import (
    EVENT_CATALOG,
    RAINY_DAY,
    STANDARD_EVENT_NAMES,
    RainClassOverrides,
    get_class_event_name,
    resolve_rain_classes,
)
from localcast.events.expressions import Event
from localcast.events.parser import VariableNotForecastError, normalize_expression, parse_expression
from localcast.features.calendar import count_steps
from localcast.features.task import ForecastTask
from localcast.inference.pipeline import ForecastPipeline

EventExpressions = str | Iterable[str] | None

MAX_EVENT_COUNT = 50
MAX_EXPRESSION_LENGTH = 500
_CATALOG_NAME_PATTERN = re.compile(
    r"\b(?:{})\b(?!\s*[<>\[])".format(
        "|".join(
            name.replace(" ", "[ _-]?") for name in sorted(EVENT_CATALOG, key=len, reverse=True)
        )
    )
)
_CATALOG_NAMES_WITHOUT_SPACES = {name.replace(" ", ""): name for name in EVENT_CATALOG}


@dataclass(frozen=True)
class EventRequest:
    """The user's event options, not yet parsed."""

    events: EventExpressions = None
    rain_classes: RainClassOverrides = None
    include_standard: bool = False
    """Whether to add each standard event whose variables the model forecasts."""

    def resolve_for_pipeline(self, pipeline: ForecastPipeline) -> tuple[Event, ...]:
        """Return the events that `pipeline` supports, which must include the requested ones."""
        events = self.resolve_for_task(pipeline.task)
        if any(event.kind == "requested" and event.needs_scenarios for event in events):
            pipeline.require_scenarios()
        return tuple(event for event in events if pipeline.copula or not event.needs_scenarios)

    def validate_units(self, task: ForecastTask) -> None:
        """Raise `InputError` for a threshold whose unit is ambiguous under `imperial=True`."""
        self.resolve_for_task(task, require_units=True)

    def resolve_for_task(
        self, task: ForecastTask, require_units: bool = False
    ) -> tuple[Event, ...]:
        """Return the requested events, then any standard events, then the rain classes."""
        class_thresholds = resolve_rain_classes(self.rain_classes, require_units)
        texts = _to_expression_list(self.events)
        if len(texts) > MAX_EVENT_COUNT:
            raise InputError(f"Give at most {MAX_EVENT_COUNT} events, not {len(texts):,}.")
        parsed_events = (
            _parse_event(text, task, class_thresholds, require_units) for text in texts
        )
        requested = {event.name: event for event in parsed_events}
        defaults = _build_rain_class_events(task, class_thresholds)
        if self.rain_classes and not defaults:
            raise InputError(
                "Rain classes need a model that forecasts rain for a whole day. Omit ",
                Option("rain_classes"),
                ", or train with precip in ",
                Option("targets"),
                ".",
            )
        if self.include_standard:
            for name in reversed(STANDARD_EVENT_NAMES):
                with suppress(VariableNotForecastError):
                    standard_event = _parse_event(name, task, class_thresholds)
                    defaults.insert(0, replace(standard_event, kind="standard"))
        return (*requested.values(), *(event for event in defaults if event.name not in requested))


def _to_expression_list(events: EventExpressions) -> list[object]:
    if events is None:
        return []
    return (
        list(events) if isinstance(events, Iterable) and not isinstance(events, str) else [events]
    )


def _parse_event(
    raw_text: object,
    task: ForecastTask,
    class_thresholds: dict[str, float],
    require_units: bool = False,
) -> Event:
    """Parse an expression, after substituting the catalog's definition for each event name."""
    if not isinstance(raw_text, str) or len(raw_text) > MAX_EXPRESSION_LENGTH:
        raise InputError(
            f"An event is text of up to {MAX_EXPRESSION_LENGTH} characters, such as frost."
        )
    text = normalize_expression(raw_text)
    template_values = {
        **class_thresholds,
        "wet": get_wet_threshold(task.step),
        "step": "a day" if task.step >= DAY else "one step",
    }

    def expand_catalog_name(name_match: re.Match[str]) -> str:
        templates = EVENT_CATALOG[_get_catalog_name(name_match)].expressions
        *preferred, fallback = (template.format(**template_values) for template in templates)
        for candidate in preferred:
            with suppress(VariableNotForecastError):
                parse_expression(candidate, task, use_daily_windows=True)
                return f"({candidate})"
        return f"({fallback})"

    try:
        expanded_text, name_count = _CATALOG_NAME_PATTERN.subn(expand_catalog_name, text)
        expression, windows = parse_expression(expanded_text, task, name_count > 0, require_units)
    except InputError as error:
        is_recognizable = re.search("[<>=]", text) or _CATALOG_NAME_PATTERN.search(text)
        hint = "" if is_recognizable else f" Or name one: {', '.join(STANDARD_EVENT_NAMES)}."
        raise type(error)(
            f"Invalid value {raw_text!r} for ", Option("events"), ". ", *error.parts, hint
        ) from None
    if name_match := _CATALOG_NAME_PATTERN.fullmatch(text):
        name = _get_catalog_name(name_match)
        description = EVENT_CATALOG[name].description.format(**template_values)
        return Event(name, expression, windows, description=description)
    return Event(" ".join(raw_text.split()), expression, windows)


def _get_catalog_name(name_match: re.Match[str]) -> str:
    return _CATALOG_NAMES_WITHOUT_SPACES[re.sub("[ _-]", "", name_match[0])]


def _build_rain_class_events(task: ForecastTask, class_thresholds: dict[str, float]) -> list[Event]:
    """Return one event per class, or none unless `task` covers precipitation for a whole day."""
    if "precip" not in task.targets or task.horizon < count_steps(1, task.step):
        return []
    upper_bounds = [*class_thresholds.values(), None][1:]
    events = []
    for (name, lower), upper in zip(class_thresholds.items(), upper_bounds, strict=True):
        if upper is not None and name != RAINY_DAY:
            text, description = f"{lower} <= precip < {upper}", f"{lower:g} mm to under {upper:g}"
        else:
            text, description = f"{lower} <= precip", f"{lower:g} mm or more"
        expression, windows = parse_expression(text, task, use_daily_windows=True)
        events.append(
            Event(get_class_event_name(name), expression, windows, "rain_class", description)
        )
    return events
