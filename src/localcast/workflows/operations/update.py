"""The `update` workflow: ingest new data, issue a forecast, and score the archived ones."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError, ResourceError, make_permission_error
from localcast.core.executor import ExecutionContext
from localcast.events.catalog import RainClassOverrides
from localcast.inference.event_selection import EventExpressions, EventRequest
from localcast.io import atomic_write
from localcast.io.time_arguments import TimeLike
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import CLI_STYLE
from localcast.storage import run_config, run_directory
from localcast.storage.archive import Archive, open_archive
from localcast.storage.run_config import RunConfig
from localcast.verification.scores import build_score_table
from localcast.workflows.forecast import ForecastOptions
from localcast.workflows.model_files import load_model
from localcast.workflows.operations.ingest import ArchiveIngestor
from localcast.workflows.operations.issue import ForecastIssuer
from localcast.workflows.operations.monitoring import score_archived_forecasts
from localcast.workflows.presentation.run_files import build_update_files
from localcast.workflows.read import DataSource, ReadOverrides
from localcast.workflows.results import UpdateResult

logger = logging.getLogger(__name__)

UPDATE_LOCK_TIMEOUT_SECONDS = 1800
"""How long to wait for another update of the same directory."""
PUBLISHED_STATE_KEY = "published"
"""The key in the archive's state table for the fingerprint of the output files last written."""


@dataclass(frozen=True, eq=False)
class UpdateRequest:
    """The parsed options of `update`. An omitted one defaults to the run's."""

    directory: Path
    data: DataSource | None = None
    read_overrides: ReadOverrides = field(default_factory=dict)
    guidance: DataSource | None = None
    at: TimeLike | None = None
    events: EventExpressions = None
    rain_classes: RainClassOverrides = None
    retrain: bool = False
    retrain_on_drift: bool = False
    imperial: bool = False


def run_update(request: UpdateRequest, context: ExecutionContext) -> UpdateResult:
    """Run one operational cycle in the run directory of `request`, holding its lock."""
    directory = request.directory
    config_directory = directory / run_directory.RUN_CONFIG_DIRECTORY_NAME
    with _lock_run_directory(directory):
        artifact = load_model(directory)
        config = run_config.read_run_config(config_directory)
        if request.guidance is not None:
            artifact.pipeline.require_guidance()
        imperial = request.imperial or config.imperial
        if imperial:
            # Only this call's thresholds need explicit units. Stored ones without any are metric.
            EventRequest(request.events, request.rain_classes).validate_units(
                artifact.pipeline.task
            )
        options = _resolve_forecast_options(request, config)
        with open_archive(directory) as archive:
            ingestor = ArchiveIngestor(archive, artifact, config, context)
            ingestor.ingest_run_inputs(config_directory)
            observations = ingestor.ingest_observations(request.data, request.read_overrides)
            ingestor.ingest_guidance(request.guidance, observations)
            issuer = ForecastIssuer(directory, observations, ingestor.diagnostics, context)
            if request.retrain:
                artifact = issuer.retrain_model(archive, artifact)
            forecast = issuer.issue_forecast(archive, artifact, options)
        # The forecast is now committed. Everything below can be recomputed from the archive.
        with open_archive(directory) as archive:
            monitoring = score_archived_forecasts(archive, forecast, artifact, context)
            drift_diagnostics = []
            if variables := monitoring.drifted_variables:
                if should_retrain := bool(request.retrain_on_drift):
                    forecast = replace(forecast, artifact=issuer.retrain_model(archive, artifact))
                drift_diagnostics.append(
                    Diagnostic("model_drift", variables=variables, retrained=should_retrain)
                )
            result = UpdateResult(
                forecast,
                monitoring,
                build_score_table(monitoring.accumulator.sums),
                tuple(issuer.diagnostics),
                tuple(drift_diagnostics),
                directory,
                imperial,
            )
            _publish_outputs(archive, result, config, context)
        return result


def _resolve_forecast_options(request: UpdateRequest, config: RunConfig) -> ForecastOptions:
    event_request = EventRequest(
        config.events if request.events is None else request.events,
        request.rain_classes or config.rain_classes,
        include_standard=True,
    )
    at = request.at or ("now" if config.now else None)
    return ForecastOptions(at, config.quantiles, event_request, config.scenarios)


def _publish_outputs(
    archive: Archive, result: UpdateResult, config: RunConfig, context: ExecutionContext
) -> None:
    """Write the output files, unless those on disk already show the same state."""
    forecast, directory = result.forecast, result.directory
    # The text of a note is rounded, so it changes less often than its parameters.
    notes = format_diagnostics(forecast.diagnostics, CLI_STYLE)
    output_state = (archive.get_last_row_ids(), notes, forecast.artifact.periods, result.imperial)
    fingerprint = repr(output_state).encode()
    is_published = archive.get_state(PUBLISHED_STATE_KEY) == fingerprint
    if not is_published or not (directory / run_directory.REPORT_FILENAME).exists():
        logger.info("Writing the outputs to %s", directory)
        run_directory.write_outputs(directory, build_update_files(result, config, context))
        archive.set_state(PUBLISHED_STATE_KEY, fingerprint)


@contextmanager
def _lock_run_directory(directory: Path) -> Iterator[None]:
    """Hold the update lock of `directory`, after recovering from any interrupted write."""
    if not directory.is_dir():
        raise InputError(
            f"{directory} is not a directory. Give the one that `localcast run` wrote."
        )
    lock_directory = directory / atomic_write.CHECKSUM_DIRECTORY
    for path in (directory, lock_directory):
        if path.is_dir() and not os.access(path, os.R_OK | os.W_OK):
            raise make_permission_error(path, "write to")
    if not lock_directory.is_dir():
        # This raises for a directory without a model, before a lock file is created in it.
        load_model(directory)
    try:
        with FileLock(lock_directory / "update.lock", UPDATE_LOCK_TIMEOUT_SECONDS):
            atomic_write.recover_interrupted_writes(directory)
            yield
    except Timeout:
        raise ResourceError(
            f"Another update of {directory} still holds its lock after "
            f"{UPDATE_LOCK_TIMEOUT_SECONDS} seconds. Wait for that process to end, or stop it."
        ) from None
