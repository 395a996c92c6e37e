"""Parsing of time arguments, and their alignment to the time grid of the observations."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

import pandas as pd

from localcast.core.clock import Clock
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.time_steps import parse_day_end
from localcast.core.variables import DAY
from localcast.data.observation_day import compute_observation_date
from localcast.data.observations import ObservationDataset
from localcast.io.tabular.datetime_parser import YEAR_RANGE

TimeLike = str | date


def parse_time_argument(
    value: TimeLike, option_name: str, observations: ObservationDataset, period_end: bool = False
) -> pd.Timestamp:
    """Parse an ISO 8601 time and floor it to the time grid of `observations`.

    With `period_end`, a date, month or year denotes its last time step. A time with a UTC offset
    is converted to UTC for sub-daily data, and keeps its local date for daily data. Errors name
    the keyword argument `option_name`.
    """
    text = str(value).strip()
    try:
        time = _parse_iso_time(text, period_end)
    except ValueError:
        raise InputError(
            Option(option_name),
            " must be a time such as 2020-12-31 or 2020-12-31T18:00, from the years "
            f"{YEAR_RANGE[0]} to {YEAR_RANGE[-1]}, not {text!r}.",
        ) from None
    if time.tzinfo:
        time = time.tz_convert(None) if observations.step < DAY else time.tz_localize(None)
    first_time, step = observations.time[0], observations.step
    return (first_time + (time - first_time) // step * step).as_unit("s")


def parse_date_argument(
    value: TimeLike | None, option_name: str, period_end: bool = False
) -> pd.Timestamp | None:
    """Return the first date of a day, month or year, or its last date with `period_end`."""
    if value is None:
        return None
    text = f"{value:%Y-%m-%d}" if isinstance(value, date) else str(value).strip()
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}(-\d\d?){0,2}", text):
            return _parse_iso_time(text, period_end).normalize()
    raise InputError(
        Option(option_name),
        f" must be a date such as 2020-12-31, or a month or a year, not {text!r}.",
    )


def _parse_iso_time(text: str, period_end: bool) -> pd.Timestamp:
    """Raise ValueError unless `text` is an ISO 8601 time within `YEAR_RANGE`."""
    time = pd.to_datetime(text, format="ISO8601")
    if not YEAR_RANGE[0] <= time.year <= YEAR_RANGE[-1]:
        raise ValueError(text)
    is_period = time.tzinfo is None and re.fullmatch(r"[\d/-]+", text)
    return pd.Period(text).end_time if period_end and is_period else time


def get_current_step(observations: ObservationDataset, clock: Clock) -> pd.Timestamp:
    """Return the time step that contains the current time of `clock`.

    For daily data this is the current observation day in the site's time zone, or in the system's
    if the site's is unknown.
    """
    time = clock.get_utc_now()
    if observations.step >= DAY:
        timezone = observations.timezone or datetime.now().astimezone().tzinfo or UTC
        time = compute_observation_date(time, timezone, parse_day_end(observations.read_options))
    return parse_time_argument(time, "at", observations)
