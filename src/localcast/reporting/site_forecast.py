"""One site's forecast from one issue time, as NumPy arrays. Per-site xarray indexing is slow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.events.expressions import Event
from localcast.reporting.display_options import NEGLIGIBLE_PROBABILITY

DISPLAYED_PERCENTILES = (10, 30, 70, 90)
MARGINAL_VARIABLES = (
    "mean",
    "climatological_mean",
    "wet_probability",
    "climatological_wet_probability",
)
EVENT_VARIABLES = ("event_probability", "climatological_event_probability")


@dataclass(frozen=True)
class EventProbability:
    """An event's forecast and climatological probabilities, each with shape (lead window,)."""

    event: Event
    probability: FloatArray
    climatological_probability: FloatArray

    @property
    def is_negligible(self) -> bool:
        """Whether the user did not request the event, and all its probabilities round to 0%."""
        is_unlikely = bool(self.probability.max() < NEGLIGIBLE_PROBABILITY)
        return self.event.kind == "standard" and is_unlikely


@dataclass(frozen=True)
class SiteForecast:
    """The forecast of one site, in metric units."""

    name: str
    valid_times: pd.DatetimeIndex
    variables: dict[str, dict[str, FloatArray]]
    """For each variable that is forecast at the site, arrays with shape (lead,).

    The keys are `MARGINAL_VARIABLES`, and `q<percentile>` for each of `DISPLAYED_PERCENTILES`.
    """
    event_probabilities: list[EventProbability]
    is_guided: BoolArray | None
    """Shape (variable, lead), or None if the model was trained without guidance."""


def iter_site_forecasts(
    forecasts: xr.Dataset, events: Sequence[Event], sites: Sequence[str]
) -> Iterator[SiteForecast]:
    """Yield each site's forecast from the first issue time of `forecasts`.

    `forecasts` holds the model's forecast and the climatology. Variables and events that cannot be
    forecast at a site are omitted.
    """
    selected = forecasts.isel(issue_time=0).sel(site=list(sites)).transpose("site", ...)
    arrays = {name: selected[name].to_numpy() for name in MARGINAL_VARIABLES}
    for percentile in DISPLAYED_PERCENTILES:
        quantile = selected["quantiles"].sel(quantile_level=percentile / 100)
        arrays[f"q{percentile}"] = quantile.to_numpy()
    event_arrays = [selected[name].to_numpy() for name in EVENT_VARIABLES] if events else []
    is_guided = selected["is_guided"].to_numpy() if "is_guided" in selected else None
    window_stops = np.cumsum([len(event.windows_by_label) for event in events])
    is_available = selected["is_available"].to_numpy()
    valid_times = pd.DatetimeIndex(selected["time"])
    for row, site in enumerate(sites):
        variables = {
            name: {key: array[row, column] for key, array in arrays.items()}
            for column, name in enumerate(selected.indexes["variable"])
            if is_available[row, column]
        }
        arrays_by_event = (np.split(array[row], window_stops[:-1]) for array in event_arrays)
        event_probabilities = [
            EventProbability(event, probability, climatological_probability)
            for event, probability, climatological_probability in zip(
                events, *arrays_by_event, strict=True
            )
            if not np.isnan(probability).any()
        ]
        site_is_guided = None if is_guided is None else is_guided[row, is_available[row]]
        yield SiteForecast(site, valid_times, variables, event_probabilities, site_is_guided)
