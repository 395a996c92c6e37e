"""The download of a location's observations and NWP guidance. It imports no model code."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext
from localcast.core.options import Option
from localcast.data.observations import ObservationDataset
from localcast.io.export import table_writer
from localcast.io.tabular.columns import metadata_columns
from localcast.providers import http_client
from localcast.providers import open_meteo_guidance as guidance_provider
from localcast.providers.date_ranges import ONE_DAY
from localcast.providers.errors import ServiceError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.observation_download import fetch_observations
from localcast.providers.registry import DATA_PROVIDERS, DEFAULT_PROVIDER, OPEN_METEO_TERMS
from localcast.providers.spec_resolution import FetchOptions, resolve_fetch_spec

logger = logging.getLogger(__name__)

MIN_GUIDANCE_OVERLAP = pd.Timedelta(days=90)
"""Observations must extend this far into the provider's archive of guidance to train on it."""
GUIDANCE_PROGRESS_FRACTION = 0.4
"""The part of the progress bar that the download of guidance takes."""


@dataclass(frozen=True)
class FetchRequest:
    """A location and the inclusive dates to download. None selects the provider's default."""

    location: str | tuple[float, float] | FetchSpec
    options: FetchOptions = field(default_factory=FetchOptions)
    start: pd.Timestamp | None = None
    end: pd.Timestamp | None = None
    include_guidance: bool = False
    guidance_start: pd.Timestamp | None = None

    def __post_init__(self) -> None:
        if self.guidance_start and not self.include_guidance:
            raise InputError(
                Option("guidance_start"), " is for guidance. Give ", Option("guidance"), " too."
            )
        if isinstance(self.location, FetchSpec) and self.options != FetchOptions():
            raise InputError(
                "An origin already specifies the source, site, position, step and time zone. Give "
                "only dates with it."
            )


@dataclass(frozen=True, eq=False)
class FetchResult:
    """The downloaded observations of a location, and its guidance if that was requested."""

    spec: FetchSpec
    observations: ObservationDataset
    guidance: pd.DataFrame | None
    diagnostics: tuple[Diagnostic, ...]
    spec_diagnostics: tuple[Diagnostic, ...]
    """The subset of `diagnostics` that an update repeats for a model with guidance."""

    def build_table(self) -> pd.DataFrame:
        """Return the quality-controlled table, with the metadata columns that `read` recognizes."""
        return self.observations.to_pandas().assign(**self._build_metadata())

    def build_dataset(self) -> xr.Dataset:
        """Return the observations over the dimensions `site` and `time`, with their metadata."""
        return metadata_columns.assign_metadata_coordinates(
            self.observations.to_xarray(), self._build_metadata()
        )

    def _build_metadata(self) -> dict[str, str]:
        return metadata_columns.build_metadata_columns(
            self.observations.is_reanalysis, self.spec.timezone, self.spec.day_ends
        )


def run_fetch(request: FetchRequest, context: ExecutionContext) -> FetchResult:
    """Resolve the location of `request`, and download its data."""
    location, options = request.location, request.options
    guidance_fraction = GUIDANCE_PROGRESS_FRACTION if request.include_guidance else 0
    with _open_session("Fetching", context) as session:
        diagnostics: list[Diagnostic] = []
        if isinstance(location, FetchSpec):
            spec = location
        else:
            spec, diagnostics = resolve_fetch_spec(session, location, options)
        logger.info("Fetching %s from %s", spec.site, spec.source)
        download = fetch_observations(
            session.scale_progress(1 - guidance_fraction),
            spec,
            request.start,
            request.end,
            None if isinstance(location, FetchSpec) else options,
        )
        spec, guidance_table = download.spec, None
        diagnostics = [*diagnostics, *download.diagnostics, *download.spec_diagnostics]
        if request.include_guidance:
            guidance_table = guidance_provider.fetch_guidance_table(
                session.scale_progress(guidance_fraction),
                spec,
                request.guidance_start or request.start,
                request.end,
            )
            diagnostics += _describe_fetched_guidance(guidance_table, spec)
    return FetchResult(
        spec,
        download.observations,
        guidance_table,
        tuple(diagnostics),
        tuple(download.spec_diagnostics),
    )


def fetch_to_files(
    request: FetchRequest,
    observations_path: Path | None,
    guidance_path: Path | None,
    context: ExecutionContext,
) -> FetchResult:
    """Check the given paths, download the data, and write it only once all of it has arrived."""
    paths = [path for path in (observations_path, guidance_path) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(
            Option("out"),
            " and ",
            Option("guidance"),
            f" are both {observations_path}. Give each a file of its own.",
        )
    for path in paths:
        table_writer.check_destination(path)
    result = run_fetch(request, context)
    if observations_path is not None:
        save_fetched_observations(result, observations_path)
    if guidance_path is not None:
        save_fetched_guidance(result, guidance_path)
    if not paths:
        return result
    diagnostic = Diagnostic("fetched_files_written", paths=paths)
    return replace(result, diagnostics=(*result.diagnostics, diagnostic))


def save_fetched_observations(result: FetchResult, path: Path) -> None:
    """Write the observations in the format that the suffix of `path` names."""
    lazy_table = table_writer.iter_single_chunk(result.build_table)
    table_writer.save_output(lazy_table, table_writer.iter_single_chunk(result.build_dataset), path)


def save_fetched_guidance(result: FetchResult, path: Path) -> None:
    """Write the guidance table. NetCDF and Zarr hold its rows along one dimension."""
    if result.guidance is None:
        raise InputError("No guidance was fetched. Fetch with ", Option("guidance", True), ".")
    rows = result.guidance.astype({"site": object}).rename_axis("row")
    lazy_dataset = table_writer.iter_single_chunk(rows.to_xarray)
    table_writer.save_output([result.guidance], lazy_dataset, path)


def add_training_guidance(result: FetchResult, context: ExecutionContext) -> FetchResult:
    """Return `result` with the provider's whole archive of guidance.

    Guidance is omitted if its download fails, or if the observations end too early to overlap it.
    """
    min_last_time = guidance_provider.GUIDANCE_ARCHIVE_START + MIN_GUIDANCE_OVERLAP
    if result.observations.time[-1] < min_last_time:
        return result
    try:
        guidance_table = fetch_guidance(result.spec, None, context)
    except ServiceError as error:
        diagnostic = Diagnostic("training_guidance_fetch_failed", error=str(error))
        return replace(result, diagnostics=(*result.diagnostics, diagnostic))
    diagnostics = _describe_fetched_guidance(guidance_table, result.spec)
    return replace(result, guidance=guidance_table, diagnostics=(*result.diagnostics, *diagnostics))


def fetch_guidance(
    spec: FetchSpec,
    start: pd.Timestamp | None,
    context: ExecutionContext,
    *,
    previous_runs: bool = True,
) -> pd.DataFrame:
    """Download only the guidance: the previous NWP runs from `start` on, and the current run.

    Without `previous_runs` this is a single request, for the current run.
    """
    with _open_session("Fetching guidance", context) as session:
        start_date = None if start is None else start.normalize()
        return guidance_provider.fetch_guidance_table(
            session, spec, start_date, None, previous_runs
        )


@contextmanager
def _open_session(label: str, context: ExecutionContext) -> Iterator[http_client.HttpSession]:
    with (
        context.progress.track_task(label) as advance,
        http_client.open_http_session(advance, clock=context.clock) as session,
    ):
        yield session


def get_attributions(spec: FetchSpec | None, has_guidance: bool) -> list[Diagnostic]:
    """Return the terms of use of each provider from which data was fetched."""
    if spec is None:
        return []
    provider_keys = [spec.source, DEFAULT_PROVIDER] if has_guidance else [spec.source]
    return [DATA_PROVIDERS[key].terms for key in dict.fromkeys(provider_keys)]


def _describe_fetched_guidance(guidance_table: pd.DataFrame, spec: FetchSpec) -> list[Diagnostic]:
    """Report the NWP model, its period and gaps, and its terms unless `spec` has the same."""
    diagnostics = [
        Diagnostic(
            "fetched_guidance_period",
            nwp_model=guidance_provider.NWP_MODEL_NAME,
            first_issue_time=guidance_table["issue_time"].min(),
            last_issue_time=guidance_table["issue_time"].max(),
        ),
        *_check_guidance_gaps(guidance_table, spec),
    ]
    if spec.source != DEFAULT_PROVIDER:
        diagnostics.append(OPEN_METEO_TERMS)
    return diagnostics


def _check_guidance_gaps(guidance_table: pd.DataFrame, spec: FetchSpec) -> list[Diagnostic]:
    """Report the past dates with a time step for which no run has temperature and precipitation."""
    past_rows = guidance_table[guidance_table["time"] <= guidance_table["issue_time"].max()]
    times = past_rows.dropna(subset=["temp", "precip"])["time"]
    if times.empty:
        return []
    frequency = "D" if spec.step_duration == ONE_DAY else "h"
    expected_times = pd.date_range(times.min(), times.max(), freq=frequency)
    missing_dates = expected_times.difference(times).normalize().unique()
    if missing_dates.empty:
        return []
    return [
        Diagnostic(
            "fetched_guidance_gaps",
            day_count=len(missing_dates),
            first_date=missing_dates[0],
            last_date=missing_dates[-1],
        )
    ]
