"""Idempotent issue of the operational forecast, and retraining, from an archive."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext
from localcast.core.formatting import format_timestamp
from localcast.core.options import Option
from localcast.core.variables import DAY
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.features.task import ForecastTask
from localcast.inference.event_selection import EventRequest
from localcast.inference.model_artifact import ModelArtifact
from localcast.io.atomic_write import check_writable
from localcast.storage import model_directory, run_directory
from localcast.storage.archive import Archive
from localcast.storage.latest_forecast import (
    LatestForecast,
    read_latest_forecast,
    write_latest_forecast,
)
from localcast.training.plan import plan_training
from localcast.workflows.forecast import ForecastOptions, ForecastResult, run_forecast
from localcast.workflows.model_files import save_model
from localcast.workflows.operations.archive_conversion import read_archived_guidance
from localcast.workflows.operations.monitoring import archive_forecast, get_archived_baselines
from localcast.workflows.train import run_training

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ForecastIssuer:
    """Issues forecasts and retrains the model in `directory`, appending to `diagnostics`."""

    directory: Path
    observations: ObservationDataset
    diagnostics: list[Diagnostic]
    context: ExecutionContext

    def issue_forecast(
        self, archive: Archive, artifact: ModelArtifact, options: ForecastOptions
    ) -> ForecastResult:
        """Archive and return a new forecast, or return the last one if the issue time is not new.

        An archived forecast is never revised, even if its observations have been.
        """
        step = self.observations.step
        has_explicit_time = options.at not in (None, "now")
        guidance = None
        if artifact.pipeline.guidance_postprocessor:
            context_start = (
                self.observations.time[-1] - (artifact.pipeline.context_length + 1) * step
            )
            guidance = read_archived_guidance(
                archive, None if has_explicit_time else context_start, step
            )
        options = replace(options, reference_systems=get_archived_baselines(artifact))
        forecast = run_forecast(artifact, self.observations, guidance, options, self.context)
        issue_time = forecast.forecasts.indexes["issue_time"][0]
        archived_times = archive.read_table("issues")["issue_time"]
        last_issue_time = archived_times.max() if len(archived_times) else None
        if last_issue_time is None or issue_time > last_issue_time:
            self._validate_issue_time(issue_time, artifact)
            archive_forecast(archive, forecast, artifact, self.context.clock.get_utc_now())
            _store_latest_forecast(archive, forecast, options)
            logger.info("Issued the forecast from %s", issue_time)
            self.diagnostics.append(Diagnostic("forecast_issued", issue_time=issue_time, step=step))
            return forecast
        if has_explicit_time and issue_time < last_issue_time:
            raise InputError(
                f"A forecast from {format_timestamp(last_issue_time, step)} has been issued, so an "
                "earlier one cannot be. Omit ",
                Option("at"),
                ", or use `localcast forecast`, which archives nothing.",
            )
        self.diagnostics.append(
            Diagnostic("forecast_already_issued", issue_time=last_issue_time, step=step)
        )
        return _restore_latest_forecast(archive, forecast, step)

    def retrain_model(self, archive: Archive, artifact: ModelArtifact) -> ModelArtifact:
        """Train with the same settings on all observations, and replace the saved model.

        Returns `artifact` itself if no observation is later than its training cut-off.
        """
        step = self.observations.step
        model_path = self.directory / run_directory.MODEL_DIRECTORY_NAME
        last_time = get_observed_times(self.observations, artifact.pipeline.task.targets)[-1]
        if last_time <= artifact.periods.validation_end:
            return artifact
        if not (model_path / model_directory.METADATA_FILENAME).is_file():
            raise InputError(
                f"Retraining replaces {model_path}, and the model is not there. Move it into that "
                "directory."
            )
        check_writable(model_path)
        logger.info("Retraining on observations through %s", last_time)
        settings = replace(artifact.settings, train_end=None, validation_end=last_time.isoformat())
        guidance = (
            read_archived_guidance(archive, None, step)
            if artifact.pipeline.guidance_postprocessor
            else None
        )
        plan = plan_training(self.observations, settings, guidance)
        new_artifact = run_training(plan, "auto", self.context)
        # Later input files must be read with the options of the original files, not the archive's.
        new_artifact = replace(new_artifact, read_options=artifact.read_options)
        save_model(new_artifact, model_path)
        self.diagnostics.append(Diagnostic("model_retrained", training_cutoff=last_time, step=step))
        return new_artifact

    def _validate_issue_time(self, issue_time: pd.Timestamp, artifact: ModelArtifact) -> None:
        """Raise `InputError` if a forecast from `issue_time` is in-sample or in the future."""
        step, training_cutoff = self.observations.step, artifact.periods.validation_end
        if issue_time < training_cutoff:
            raise InputError(
                f"The issue time {format_timestamp(issue_time, step)} is before the training "
                f"cut-off {format_timestamp(training_cutoff, step)}, so the forecast would be "
                "in-sample. Give newer data, or a later ",
                Option("at"),
                ".",
            )
        if issue_time > self.context.clock.get_utc_now() + DAY:
            raise InputError(
                Option("at"),
                f" {format_timestamp(issue_time, step)} is in the future. Give ",
                Option("at", "now"),
                ", or omit it.",
            )


def _is_stale_data(diagnostic: Diagnostic) -> bool:
    return diagnostic.code == "stale_data"


def _store_latest_forecast(
    archive: Archive, result: ForecastResult, options: ForecastOptions
) -> None:
    """Store `result` without its `stale_data` diagnostic, which depends on the current time."""
    latest = LatestForecast(
        result.forecasts,
        tuple(item for item in result.diagnostics if not _is_stale_data(item)),
        tuple(event.name for event in result.events if event.kind == "requested"),
        options.event_request.rain_classes,
    )
    write_latest_forecast(archive, latest)


def _restore_latest_forecast(
    archive: Archive, current: ForecastResult, step: pd.Timedelta
) -> ForecastResult:
    """Return `current` with the forecasts, events and diagnostics of the last issued forecast.

    Only the `stale_data` diagnostic of `current` is kept.
    """
    latest = read_latest_forecast(archive)
    forecasts = latest.forecasts
    task = ForecastTask(tuple(forecasts.indexes["variable"]), (), step, forecasts.sizes["lead"])
    request = EventRequest(latest.requested_events, latest.rain_classes, include_standard=True)
    events = request.resolve_for_task(task)
    return replace(
        current,
        forecasts=forecasts,
        events=tuple(event for event in events if event.name in forecasts.get("event", ())),
        diagnostics=(*filter(_is_stale_data, current.diagnostics), *latest.diagnostics),
    )
