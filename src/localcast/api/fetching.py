"""The public `fetch` function, which downloads observations and NWP guidance for a location."""

from functools import cached_property
from pathlib import Path

import pandas as pd
import xarray as xr

from localcast.api.context import open_default_context
from localcast.api.facade import Facade
from localcast.api.observations import Observations
from localcast.core.diagnostics import Diagnostic
from localcast.io.time_arguments import TimeLike, parse_date_argument
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.spec_resolution import FetchOptions
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text.terminal import render_paragraphs
from localcast.workflows.fetch import (
    FetchRequest,
    FetchResult,
    fetch_to_files,
    save_fetched_guidance,
    save_fetched_observations,
)
from localcast.workflows.read import PathName


class Fetched(Facade[FetchResult]):
    """The downloaded observations of a location, and its guidance if that was requested."""

    @property
    def origin(self) -> FetchSpec:
        """The fetch specification. Pass it to `fetch` to get the same series without geocoding."""
        return self._wrapped.spec

    @cached_property
    def observations(self) -> Observations:
        """The quality-controlled observations."""
        return Observations(self._wrapped.observations)

    @property
    def guidance(self) -> pd.DataFrame | None:
        """`site, issue_time, time` and the variables. `issue_time` is when published, in UTC."""
        return self._wrapped.guidance

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on the location, other matches, the provider, its latency and its terms."""
        return format_diagnostics(self.diagnostics, PYTHON_STYLE)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`notes` as codes with parameters, in the same order."""
        return self._wrapped.diagnostics

    def to_pandas(self) -> pd.DataFrame:
        """Return the quality-controlled table, with the metadata columns that `read` recognizes."""
        return self._wrapped.build_table()

    def to_xarray(self) -> xr.Dataset:
        """Return the observations over the dimensions `site` and `time`, with their metadata."""
        return self._wrapped.build_dataset()

    def save(self, path: PathName) -> None:
        """Write the observations in the format that the suffix of `path` names."""
        save_fetched_observations(self._wrapped, Path(path))

    def save_guidance(self, path: PathName) -> None:
        """Write the guidance table. NetCDF and Zarr hold its rows along one dimension."""
        save_fetched_guidance(self._wrapped, Path(path))

    def __repr__(self) -> str:
        return render_paragraphs(self.notes)


def fetch(
    place: str | tuple[float, float] | FetchSpec,
    out: PathName | None = None,
    *,
    source: str | None = None,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    step: str | None = None,
    timezone: str | None = None,
    day_ends: str | None = None,
    site: str | None = None,
    match: int | None = None,
    position: str | tuple[float, float] | None = None,
    guidance: bool | PathName = False,
    guidance_start: TimeLike | None = None,
) -> Fetched:
    """Download the observations for a name, "lat,lon", a GHCN station id or a `Fetched.origin`.

    `start` and `end` are inclusive. `guidance` is True, or the file to write it to. If a service
    fails, nothing is written and `ServiceError` is raised. `position` replaces the latitude and
    longitude that the station list or the gazetteer has for `place`.
    """
    request = FetchRequest(
        place,
        FetchOptions(source, match, site, timezone, step, day_ends, position),
        parse_date_argument(start, "start"),
        parse_date_argument(end, "end", period_end=True),
        bool(guidance),
        parse_date_argument(guidance_start, "guidance_start"),
    )
    observations_path = None if out is None else Path(out)
    guidance_path = Path(guidance) if guidance and not isinstance(guidance, bool) else None
    with open_default_context() as context:
        return Fetched(fetch_to_files(request, observations_path, guidance_path, context))
