"""The registry of weather variables, with their standard units and valid ranges."""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

VariableKind = Literal["temperature", "rain", "direction", "plain"]
Aggregation = Literal["mean", "max", "min", "sum", "circular"]

DAY = timedelta(days=1)
THRESHOLD_TOLERANCE = 1e-4
"""The floating-point error of a stored, converted or summed reading, such as 0.1 or 15.6 mm."""


@dataclass(frozen=True)
class Variable:
    """The metadata of one physical quantity.

    `unit` is a pint expression and `symbol` is its display form. No valid observation or forecast
    lies outside the closed interval `valid_range`. `aggregation` is the reduction that resamples
    the variable to a longer step.
    """

    name: str
    label: str
    unit: str = ""
    symbol: str = ""
    valid_range: tuple[float, float] = (-math.inf, math.inf)
    aggregation: Aggregation = "mean"
    kind: VariableKind = "plain"

    @property
    def sentence_subject(self) -> str:
        """The label as the subject of a sentence, as in "The high" or "Rain"."""
        omits_article = self.name not in VARIABLES or self.kind == "rain"
        return self.label if omits_article else f"The {self.label.lower()}"

    def unwrap_direction(self, values: Any, reference: Any) -> Any:
        """Shift directions by whole turns to within 180° of `reference`. Keep other variables."""
        if self.kind != "direction":
            return values
        return reference + (values - reference + 180) % 360 - 180


VARIABLES = {
    variable.name: variable
    for variable in (
        Variable("tmax", "High", "degC", "°C", (-90, 60), "max", "temperature"),
        Variable("tmin", "Low", "degC", "°C", (-90, 60), "min", "temperature"),
        Variable("temp", "Temperature", "degC", "°C", (-90, 60), "mean", "temperature"),
        Variable("precip", "Rain", "mm", "mm", (0, 1900), "sum", "rain"),
        Variable("dewpoint", "Dew point", "degC", "°C", (-100, 40), "mean", "temperature"),
        Variable("skin_temp", "Skin temperature", "degC", "°C", (-100, 85), "mean", "temperature"),
        Variable("humidity", "Humidity", "percent", "%", (0, 100)),
        Variable("cloud_cover", "Cloud cover", "percent", "%", (0, 100)),
        Variable("pressure", "Sea-level pressure", "hPa", "hPa", (860, 1090)),
        Variable("station_pressure", "Station pressure", "hPa", "hPa", (300, 1100)),
        Variable("wind_speed", "Wind speed", "m/s", "m/s", (0, 115)),
        Variable("wind_direction", "Wind direction", "deg", "°", (0, 360), "circular", "direction"),
    )
}

AIR_TEMPERATURES = ("tmin", "temp", "tmax")
"""In ascending order: tmin <= temp <= tmax holds within each step."""


def get_variable(name: str) -> Variable:
    """Return the registered variable `name`, or a unitless, unbounded one for any other name."""
    return VARIABLES.get(name) or Variable(name, name)


def round_registered_variables(table: Any, decimals: int) -> Any:
    """Round the float columns of a DataFrame that has a `variable` column.

    Rows of unregistered variables are not rounded, because their magnitude may be very small.
    """
    numbers = table.select_dtypes("floating").astype(float)
    is_registered = table["variable"].isin(VARIABLES)
    return table.assign(**numbers.round(decimals).where(is_registered, numbers, axis=0))


def get_wet_threshold(step: timedelta) -> float:
    """Return the minimum precipitation, in mm, of a wet step."""
    return 1.0 if step >= DAY else 0.1


def is_wet(precipitation: Any, step: timedelta) -> Any:
    """Return True where `precipitation`, in mm, reaches the wet threshold, and False at NaN."""
    return precipitation >= get_wet_threshold(step) - THRESHOLD_TOLERANCE
