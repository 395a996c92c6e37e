"""Fetches the observations or reanalysis of a fetch specification."""

import logging
from dataclasses import dataclass

import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError, LocalcastError
from localcast.core.options import Option
from localcast.core.variables import VARIABLES
from localcast.data.construction import build_observations
from localcast.data.deaccumulation.conventions import STEP
from localcast.data.observations import ObservationDataset
from localcast.data.provenance import ColumnMapping, Provenance
from localcast.io import reader
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT
from localcast.providers.date_ranges import ONE_DAY, DateRange
from localcast.providers.errors import ServiceError
from localcast.providers.fetch_spec import FetchSpec
from localcast.providers.http_client import HttpSession
from localcast.providers.observation_times import apply_observation_times
from localcast.providers.registry import DATA_PROVIDERS, DataProvider, resolve_provider_key
from localcast.providers.spec_resolution import FetchOptions
from localcast.providers.station_positions import WESTERN_STATION_IDS

logger = logging.getLogger(__name__)

DEFAULT_SUB_DAILY_YEARS = 5


@dataclass(frozen=True)
class FetchedObservations:
    """The result of `fetch_observations`."""

    spec: FetchSpec
    """The requested specification, with the day boundaries of a newly located station."""
    observations: ObservationDataset
    diagnostics: list[Diagnostic]
    spec_diagnostics: list[Diagnostic]
    """How a reused specification differs from the one that its station would get now."""


def fetch_observations(
    session: HttpSession,
    spec: FetchSpec,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
    options: FetchOptions | None,
) -> FetchedObservations:
    """Fetch the dates from `start` through `end`, and run quality control.

    `options` are those from which `spec` was just resolved. None marks a reused specification,
    which stays unchanged, because a model was trained on guidance for its position and its days.
    """
    provider = DATA_PROVIDERS[resolve_provider_key(spec.source)]
    now = session.clock.get_utc_now()
    period = _resolve_period(provider, spec, start, end, now)
    logger.info("Fetching %s for %s from %s.", provider.name, spec.site, period)
    data = provider.fetch_data(session, spec, period)
    spec_diagnostics: list[Diagnostic] = []
    qc_diagnostics: list[Diagnostic] = []
    if isinstance(data, list):
        if not data:
            raise _build_no_data_error(provider, spec, period, now)
        if provider.requires_station:
            keep_timezone = options is None or options.timezone is not None
            aligned_spec = apply_observation_times(spec, data[0], keep_timezone, now.year)
            if options is None:
                spec_diagnostics = _check_reused_spec(spec, aligned_spec)
            else:
                spec = aligned_spec
        parsed = reader.read_observations(data, ReadOptions(site=spec.site, step=spec.step))
        data = parsed.to_pandas().set_index("time")
        if not provider.is_reanalysis:
            qc_diagnostics = parsed.describe_rejected_values()
    dates = data.index.normalize()
    values = data[(dates >= period.start) & (dates <= period.end)]
    values = values[[name for name in VARIABLES if name in values]].dropna(axis=1, how="all")
    if values.empty:
        raise _build_no_data_error(provider, spec, period, now)
    observations = _build_site_observations(provider, spec, values)
    diagnostics = [
        *_summarize_download(provider, spec, observations, now),
        *_check_gaps(provider, period, observations, now),
        *qc_diagnostics,
        *_check_unusable_variables(observations),
        provider.terms,
    ]
    return FetchedObservations(spec, observations, diagnostics, spec_diagnostics)


def _resolve_period(
    provider: DataProvider,
    spec: FetchSpec,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
    now: pd.Timestamp,
) -> DateRange:
    """Apply the defaults of `start` and `end`, and clip them to the provider's coverage."""
    max_date = now.normalize()
    if provider.requires_station:
        # Unlike a reanalysis, a station may report a local date that UTC has not reached.
        max_date += ONE_DAY
    end_date = min(end or max_date, max_date)
    year_count = (
        provider.default_years if spec.step_duration == ONE_DAY else DEFAULT_SUB_DAILY_YEARS
    )
    start_date = max(start or pd.Timestamp(end_date.year - year_count, 1, 1), provider.start_date)
    if start_date > end_date:
        raise InputError(
            f"{provider.name} has no data from {DateRange(start or start_date, end or end_date)}. "
            "Set ",
            Option("start"),
            " before ",
            Option("end"),
            f", between {provider.start_date:%Y-%m-%d} and today.",
        )
    return DateRange(start_date, end_date)


def _build_site_observations(
    provider: DataProvider, spec: FetchSpec, values: pd.DataFrame
) -> ObservationDataset:
    """Combine `values`, which are indexed by time, with the metadata of the site and provider."""
    units = {name: VARIABLES[name].unit for name in values}
    mappings = [ColumnMapping(provider.name, name, name, unit) for name, unit in units.items()]
    diagnostics = []
    if spec.step_duration < ONE_DAY:
        diagnostics.append(Diagnostic("utc_stated"))
    if provider.is_reanalysis:
        diagnostics.append(Diagnostic("station_values_from_model"))
    coordinates = {"lat": spec.lat, "lon": spec.lon, "elevation": spec.elevation}
    return build_observations(
        values.reset_index().assign(site=spec.site),
        spec.step_duration,
        Provenance(provider.name, mappings, tuple(diagnostics)),
        coordinates=pd.DataFrame([coordinates], [spec.site]),
        timezone=spec.timezone,
        day_ends=spec.day_ends,
        is_reanalysis=provider.is_reanalysis,
        options=_build_export_options(units),
    )


def _build_export_options(units: dict[str, str]) -> ReadOptions:
    """Return the options with which a model reads an export of the variables in `units`.

    They state what the reader could not infer from a short file, such as that a few increasing
    amounts of precipitation are not running totals.
    """
    prefix = f"{CANONICAL_FORMAT.schema_key}: "
    schema = InferredSchema(
        unstated_units={prefix + name: unit for name, unit in units.items()},
        accumulations={f"{prefix}precip": str(STEP)} if "precip" in units else {},
    )
    return schema.store_in_options(ReadOptions())


def _build_no_data_error(
    provider: DataProvider, spec: FetchSpec, period: DateRange, now: pd.Timestamp
) -> LocalcastError:
    cause = f"{provider.name} has no values for {spec.site} from {period}"
    if provider.delay_days is None:
        return InputError(f"{cause}. Give an earlier ", Option("start"), ", or another station.")
    if period.start >= now - 2 * provider.delay_days * ONE_DAY:
        return InputError(
            f"{cause}: it runs about {provider.delay_days} days behind. Give an earlier ",
            Option("start"),
            ".",
        )
    return ServiceError(f"{cause}, although it covers that period. Try again later")


def _summarize_download(
    provider: DataProvider, spec: FetchSpec, observations: ObservationDataset, now: pd.Timestamp
) -> list[Diagnostic]:
    """Describe the provider, the fetched period, the day boundary and the age of the data."""
    is_daily = spec.step_duration == ONE_DAY
    last_time = observations.time[-1]
    if provider.is_reanalysis:
        provider_diagnostic = Diagnostic(
            "reanalysis_provider",
            provider=provider.name,
            resolution_km=provider.resolution_km,
            adjusts_to_elevation=provider.adjusts_to_elevation,
            uses_solar_days=provider.uses_solar_days,
        )
    else:
        provider_diagnostic = Diagnostic("station_provider", provider=provider.name)
    diagnostics = [
        provider_diagnostic,
        Diagnostic(
            "observations_fetched",
            variables=observations.variables,
            step_count=len(observations.time),
            step=observations.step,
            start=observations.time[0],
            end=last_time,
        ),
    ]
    if is_daily and provider.uses_civil_days:
        diagnostics.append(
            Diagnostic(
                "fetched_day_boundary",
                timezone=spec.timezone,
                day_ends=spec.day_ends,
                precip_day_ends=spec.precip_day_ends,
                is_station=provider.requires_station,
            )
        )
    current_time = spec.get_local_date(now) if is_daily else now
    age_days = max((current_time - last_time).days, 0)
    diagnostics.append(
        Diagnostic("fetched_data_age", age_days=age_days, provider_delay_days=provider.delay_days)
    )
    return diagnostics


def _check_reused_spec(spec: FetchSpec, aligned_spec: FetchSpec) -> list[Diagnostic]:
    """Report a longitude or day boundary in `spec` that does not match its station."""
    diagnostics = []
    if spec.station in WESTERN_STATION_IDS and spec.lon > 0:
        diagnostics.append(
            Diagnostic(
                "guidance_longitude_mismatch",
                station=spec.station,
                guidance_lon=spec.lon,
                station_lon=-spec.lon,
            )
        )
    if aligned_spec != spec:
        diagnostics.append(
            Diagnostic(
                "guidance_day_boundary_mismatch",
                station=spec.station,
                observation_time=aligned_spec.day_ends or aligned_spec.precip_day_ends,
            )
        )
    return diagnostics


def _check_gaps(
    provider: DataProvider, period: DateRange, observations: ObservationDataset, now: pd.Timestamp
) -> list[Diagnostic]:
    """Report the steps that a reanalysis should cover, but lack temperature or precipitation."""
    if provider.delay_days is None:
        return []
    expected_end = min(period.end, now.normalize() - 2 * provider.delay_days * ONE_DAY)
    expected_times = pd.date_range(
        period.start, max(expected_end, observations.time[-1]), freq=observations.step
    )
    table = observations.to_pandas().set_index("time")
    values = table.reindex(expected_times, columns=["temp", "precip"])
    missing_times = expected_times[values.isna().any(axis=1)]
    if missing_times.empty:
        return []
    return [
        Diagnostic(
            "reanalysis_gaps",
            missing_count=len(missing_times),
            expected_count=len(expected_times),
            step=observations.step,
            start=missing_times[0],
            end=missing_times[-1],
        )
    ]


def _check_unusable_variables(observations: ObservationDataset) -> list[Diagnostic]:
    """Report each unusable variable, followed by the diagnostic that gives the reason."""
    diagnostics = []
    for name, reason in observations.find_unusable_variables().items():
        diagnostics += [Diagnostic("fetched_variable_unusable", variable=name), reason]
    return diagnostics
