"""Wind direction in guidance, encoded as predictors that are continuous at north."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

DIRECTION = "wind_direction"
_COMPONENTS = {"wind_direction_sin": np.sin, "wind_direction_cos": np.cos}


def expand_direction_columns(columns: Iterable[str]) -> tuple[str, ...]:
    """Return `columns`, with the wind direction replaced by the names of its sine and cosine."""
    expanded = (_COMPONENTS if name == DIRECTION else (name,) for name in columns)
    return tuple(dict.fromkeys(name for names in expanded for name in names))


def get_source_columns(columns: Iterable[str]) -> tuple[str, ...]:
    """Return the guidance columns from which the predictors `columns` are computed."""
    return tuple(dict.fromkeys(DIRECTION if name in _COMPONENTS else name for name in columns))


def add_direction_components(table: pd.DataFrame) -> pd.DataFrame:
    """Return a guidance table with the sine and cosine of its wind direction, if it has one."""
    if DIRECTION not in table:
        return table
    radians = np.radians(table[DIRECTION] % 360)
    return table.assign(**{name: function(radians) for name, function in _COMPONENTS.items()})
