"""Encoding of variables as channels, which can be averaged, standardized and regressed.

Precipitation has two channels: a wet indicator and `log1p` of the amount. A direction has two: its
sine and cosine. Any other variable has one channel with its unchanged values.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray
from localcast.core.variables import VariableKind, get_variable, is_wet


def list_channel_variables(
    variables: Sequence[str], two_channel_kinds: tuple[VariableKind, ...] = ("rain", "direction")
) -> list[str]:
    """Return the name of the variable that each channel encodes."""
    return [
        name
        for name in variables
        for _ in range(2 if get_variable(name).kind in two_channel_kinds else 1)
    ]


def find_channel_indices(variables: Sequence[str], name: str) -> list[int]:
    """Return the indices of the channels of `name` in the encoding of `variables`."""
    return [
        index
        for index, variable in enumerate(list_channel_variables(variables))
        if variable == name
    ]


def encode_variables(
    observed: FloatArray, variables: Sequence[str], step: pd.Timedelta
) -> FloatArray:
    """Encode (site, time, variable) as (site, time, channel). Missing values stay NaN."""
    channels = []
    for name, values in zip(variables, np.moveaxis(observed, -1, 0), strict=True):
        match get_variable(name).kind:
            case "rain":
                wet_indicator = np.where(np.isnan(values), np.nan, is_wet(values, step))
                channels += [wet_indicator, np.log1p(values)]
            case "direction":
                channels += [np.sin(np.radians(values)), np.cos(np.radians(values))]
            case _:
                channels.append(values)
    return np.stack(channels, -1, dtype=np.float32)
