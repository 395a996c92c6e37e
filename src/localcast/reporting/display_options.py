"""The units, time zone and labels in which results are displayed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from localcast.core.variables import DAY, get_variable
from localcast.data.units import convert_units
from localcast.reporting.messages.style import MessageStyle
from localcast.verification.scores import UNIT_EXPONENTS

BASELINE_LABELS = {
    "persistence": "Persistence",
    "climatology": "Normal",
    "damped_persistence": "Damped",
    "ridge": "Ridge",
}
GUIDED_SYSTEM_LABELS = {
    "model": "localcast",
    "guidance": "Raw guidance",
    "history": "History alone",
}
NEGLIGIBLE_PROBABILITY = 0.005
"""A smaller probability rounds to 0%."""
NO_BREAK_SPACE = "\u00a0"
IMPERIAL_UNITS = {"degC": ("degF", "°F"), "mm": ("inch", "in"), "m/s": ("mph", "mph")}
"""The imperial unit and its symbol, by metric unit."""
DECIMALS_BY_SYMBOL = {"in": 2, "": 2, "°F": 0, "%": 0, "°": 0, "hPa": 0}
MAX_UNIQUE_SHORT_DATES = 28
"""Up to this many consecutive days, the weekday and the day of the month identify a date."""


def format_probability(probability: float) -> str:
    """Format a percentage. It is never 0% or 100%, because no forecast is certain."""
    if probability < 0.0055:
        return "<1%"
    return ">99%" if probability > 0.9945 else f"{probability:.0%}"


@dataclass(frozen=True)
class DisplayOptions:
    """Converts and formats values and times for display. Data files are always metric and UTC."""

    step: pd.Timedelta
    timezone: str | None
    imperial: bool
    preset: str | None = None

    @property
    def system_labels(self) -> dict[str, str]:
        """The label of the model, followed by that of each baseline."""
        return {"model": self.preset or "localcast", **BASELINE_LABELS}

    @property
    def is_daily(self) -> bool:
        return self.step >= DAY

    @property
    def is_local(self) -> bool:
        """Whether times of day are displayed in a time zone other than UTC."""
        return not self.is_daily and self.timezone not in (None, "UTC")

    @property
    def page_style(self) -> MessageStyle:
        """The style of messages on an HTML page: command-line flags, and the displayed zone."""
        return MessageStyle("cli", self.timezone if self.is_local else None)

    @property
    def time_heading(self) -> str:
        """The heading of a column of times."""
        return "Date" if self.is_daily else f"Time ({self.timezone or 'UTC'})"

    def convert_times(self, times: Any) -> pd.DatetimeIndex:
        """Convert naive UTC `times` to naive times in the displayed time zone."""
        index = pd.DatetimeIndex(times)
        if not self.is_local:
            return index
        return index.tz_localize("UTC").tz_convert(self.timezone).tz_localize(None)

    def format_dates(self, times: Any, include_year: bool = False) -> list[str]:
        """Format naive UTC `times` as "Mon 4 Jan", with the time of day for a sub-daily step."""
        suffix_format = " %b %Y" if include_year else " %b"
        if not self.is_daily:
            suffix_format += " %H:%M"
        local_times = self.convert_times(times)
        labels = [f"{time:%a} {time.day}{time.strftime(suffix_format)}" for time in local_times]
        if self.is_local:
            # An hour occurs twice when daylight saving time ends, so it needs the zone's name.
            aware_times = pd.DatetimeIndex(times, tz="UTC").tz_convert(self.timezone)
            is_ambiguous = local_times.tz_localize(self.timezone, ambiguous="NaT").isna()
            for index in np.flatnonzero(is_ambiguous):
                labels[index] += f" {aware_times[index]:%Z}"
        return labels

    def format_short_dates(self, times: Any) -> list[str]:
        """Format daily `times` as "Mon 4" if that is unambiguous, and else as `format_dates`."""
        if not self.is_daily or len(times) > MAX_UNIQUE_SHORT_DATES:
            return self.format_dates(times)
        return [f"{time:%a} {time.day}" for time in self.convert_times(times)]

    def format_quantity(self, name: str, value: float, is_difference: bool = False) -> str:
        """Format a metric `value` of variable `name` for a sentence, as in "6 °C"."""
        converter = self.convert_differences if is_difference else self.convert_values
        decimals = 0 if get_variable(name).kind == "temperature" else self.get_decimals(name)
        number = f"{converter(name, value):z.{decimals}f}".replace("-", "−")
        symbol = self.get_symbol(name)
        return f"{number}{'' if symbol in '%°' else NO_BREAK_SPACE}{symbol}"

    def get_symbol(self, name: str) -> str:
        """Return the symbol of the displayed unit of variable `name`."""
        variable = get_variable(name)
        return IMPERIAL_UNITS[variable.unit][1] if self._needs_conversion(name) else variable.symbol

    def format_heading(self, name: str) -> str:
        """Return the label of variable `name` with its unit."""
        label, symbol = get_variable(name).label, self.get_symbol(name)
        return f"{label} ({symbol})" if symbol else label

    def convert_values(self, name: str, values: Any) -> np.ndarray:
        """Convert metric `values` of variable `name` to the displayed unit."""
        array, unit = np.asarray(values, float), get_variable(name).unit
        if not self._needs_conversion(name):
            return array
        return np.asarray(convert_units(array, unit, IMPERIAL_UNITS[unit][0]))

    def convert_differences(self, name: str, values: Any) -> np.ndarray:
        """Convert errors or anomalies, to which the offset between two units does not apply."""
        return self.convert_values(name, values) - self.convert_values(name, 0)

    def convert_scores(self, name: str, score: str, values: Any) -> np.ndarray:
        """Convert `values` of the column `score`, according to its entry in `UNIT_EXPONENTS`."""
        factor = self.convert_differences(name, 1) ** UNIT_EXPONENTS.get(score, 0)
        return np.asarray(values, float) * factor

    def get_decimals(self, name: str) -> int:
        """Return the number of decimals that is meaningful in a forecast of variable `name`."""
        return DECIMALS_BY_SYMBOL.get(self.get_symbol(name), 1)

    def _needs_conversion(self, name: str) -> bool:
        return self.imperial and get_variable(name).unit in IMPERIAL_UNITS
