"""Formatting and parsing of time steps, and of the time of day at which a day ends."""

import re
from datetime import timedelta

import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import DAY

SECONDS_PER_DAY = 86400


def format_step(step: pd.Timedelta) -> str:
    """Return `step` as it follows "every": "day", "hour", "3 hours" or "30 minutes"."""
    seconds = int(step.total_seconds())
    units = (("day", SECONDS_PER_DAY), ("hour", 3600), ("minute", 60), ("second", 1))
    name, unit_seconds = next(unit for unit in units if seconds % unit[1] == 0)
    return name if seconds == unit_seconds else f"{seconds // unit_seconds} {name}s"


def format_step_option(step: timedelta) -> str:
    """Return `step` as a value of `ReadOptions.step`, such as "1D", "3h" or "30min"."""
    hours = step / timedelta(hours=1)
    return "1D" if hours == 24 else f"{60 * hours:g}min" if hours % 1 else f"{hours:g}h"


def parse_step_option(options: ReadOptions) -> pd.Timedelta | None:
    """Parse `options.step`, which must divide a day. Return None if it is not set."""
    if options.step is None:
        return None
    text = str(options.step).strip().lower()
    text = {"daily": "1d", "hourly": "1h"}.get(text, text)
    match = re.fullmatch(r"(\d{0,5}) ?(d|days?|h|hr|hours?|min|minutes?)", text)
    minutes = int(match[1] or 1) * {"d": 1440, "h": 60, "m": 1}[match[2][0]] if match else 0
    if not minutes or 1440 % minutes:
        raise InputError(
            Option("step", options.step),
            " is not a day or an even part of one. Write it like 1D, 3h, 1h or 10min.",
        )
    return pd.Timedelta(minutes=minutes)


def parse_day_end(options: ReadOptions) -> pd.Timedelta:
    """Parse `options.day_ends` as an offset in (0, 24] hours from the midnight starting a date."""
    text = "24:00" if options.day_ends is None else str(options.day_ends).strip()
    match = re.fullmatch(r"([01]?\d|2[0-3]|24(?=:00|$))(?::([0-5]\d))?(?::00)?", text)
    if not match:
        raise InputError(Option("day_ends", text), " is not a time of day. Write it like 08:30.")
    return pd.Timedelta(minutes=int(match[1]) * 60 + int(match[2] or 0) or 1440)


def validate_step_options(options: ReadOptions) -> None:
    """Raise `InputError` if `options.step` or `options.day_ends` is invalid, or they conflict."""
    step = parse_step_option(options)
    if options.day_ends is None:
        return
    parse_day_end(options)
    if step not in (None, DAY):
        raise InputError(
            Option("day_ends"),
            " builds days, so it cannot go with ",
            Option("step", options.step),
            ". Leave out one of them.",
        )
