"""Ingestion of new observations and guidance into an archive, from files or from a provider."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext
from localcast.core.formatting import format_list
from localcast.core.variables import DAY
from localcast.data.observations import ObservationDataset
from localcast.inference.model_artifact import ModelArtifact
from localcast.io import atomic_write
from localcast.io.guidance.reader import read_guidance
from localcast.io.time_arguments import get_current_step
from localcast.providers.errors import ServiceError
from localcast.storage import run_config
from localcast.storage.archive import Archive, RevisionValidator
from localcast.storage.guidance_migration import migrate_fetched_guidance
from localcast.storage.run_config import RunConfig
from localcast.workflows.fetch import FetchRequest, fetch_guidance, run_fetch
from localcast.workflows.operations.archive_conversion import (
    convert_guidance_to_rows,
    convert_observations_to_tables,
    read_archived_observations,
    validate_known_sites,
    validate_new_positions,
    validate_revisions,
)
from localcast.workflows.read import DataSource, ReadOverrides, read_for_model

logger = logging.getLogger(__name__)

REVISION_WINDOW = 30 * DAY
"""Each update fetches this much of the archived period again, to pick up revised values."""
LAST_OBSERVATION_LOOKBACK = 10 * REVISION_WINDOW
"""How far back the archive is searched for its last observation."""
MAX_GAP_DAYS = 365
"""Rows that the reader drops are reported if they lie this far after the end of the series."""


@dataclass
class ArchiveIngestor:
    """Inserts new and revised values into `archive`, and collects `diagnostics` on them."""

    archive: Archive
    artifact: ModelArtifact
    config: RunConfig
    context: ExecutionContext
    diagnostics: list[Diagnostic] = field(default_factory=list)
    fetch_error: ServiceError | None = None
    """The error from fetching observations, which is raised unless guidance can be ingested."""

    def ingest_run_inputs(self, config_directory: Path) -> None:
        """Insert the data that `run` stored in `config_directory`, once for each version of it."""
        checksum = atomic_write.compute_checksum(config_directory).encode()
        step = self.artifact.pipeline.task.step.isoformat().encode()
        if self.archive.get_state("step") not in (None, step):
            raise InputError(
                f"The archive in {config_directory.parent} belongs to a model with another step. "
                "Move it away, or run into another directory."
            )
        self.archive.set_state("step", step)
        migrate_fetched_guidance(self.archive, self.config, self.context.clock.get_utc_now())
        if self.archive.get_state("run") == checksum:
            return
        last_issue_time = max(self.archive.read_table("issues")["issue_time"], default=None)
        archived_sites = self.archive.read_table("forecasts", last_issue_time, "issue_time")["site"]
        if len(archived_sites) and not archived_sites.isin(self.artifact.pipeline.site_names).any():
            raise InputError(
                f"The archive in {config_directory.parent} is of "
                f"{format_list(archived_sites.unique())}, and the model is not. Move it away, or "
                "run into another directory."
            )
        for table_name, rows in run_config.read_initial_tables(config_directory).items():
            valid_rows = self._drop_future_rows(rows) if table_name == "observations" else rows
            self.archive.insert_revisions(table_name, valid_rows, self.context.clock.get_utc_now())
        self.archive.set_state("run", checksum)
        migrate_fetched_guidance(self.archive, self.config, self.context.clock.get_utc_now())

    def ingest_observations(
        self, data: DataSource | None, overrides: ReadOverrides
    ) -> ObservationDataset:
        """Insert `data`, or else the run's provider or files, and return the whole series."""
        artifact, new_observations = self.artifact, None
        if data is None and self.config.origin:
            new_observations = self._fetch_recent_observations()
        elif data is not None or (data := self._filter_existing_paths(self.config.data)):
            new_observations = read_for_model(artifact, data, overrides, self.context)
        if new_observations is None:
            return read_archived_observations(self.archive, artifact)
        new_tables = convert_observations_to_tables(artifact, new_observations)
        validate_new_positions(new_tables["places"], self.archive, artifact)
        rows = self._drop_future_rows(new_tables["observations"])
        self._insert_rows("observations", rows, validate_revisions)
        self.archive.insert_revisions(
            "places", new_tables["places"], self.context.clock.get_utc_now()
        )
        observations = read_archived_observations(self.archive, artifact)
        ignored_times = rows["time"][rows["time"] > observations.time[-1] + MAX_GAP_DAYS * DAY]
        if len(ignored_times):
            self.diagnostics.append(
                Diagnostic(
                    "observations_after_long_gap",
                    first_time=ignored_times.min(),
                    gap_days=MAX_GAP_DAYS,
                    step=observations.step,
                )
            )
        elif len(rows):
            validate_known_sites(pd.Index(rows["site"].unique()), observations, artifact)
        return observations

    def ingest_guidance(self, data: DataSource | None, observations: ObservationDataset) -> None:
        """Insert the NWP runs in `data`, or else those from the run's provider or files.

        Raises:
            ServiceError: The provider gave neither observations nor guidance.
        """
        last_archived_time = None
        if data is None and self.artifact.pipeline.guidance_postprocessor and self.config.origin:
            data, last_archived_time = self._fetch_recent_guidance(observations)
        elif data is None and self.fetch_error:
            raise self.fetch_error
        elif data is None:
            data = self._filter_existing_paths(self.config.guidance) or None
        if data is None:
            return
        table = read_guidance(data, observations).mean_table
        if last_archived_time is not None:
            first_new_time = min(last_archived_time + observations.step, table["issue_time"].max())
            table = table[table["issue_time"] >= first_new_time]
        self._insert_rows("guidance", convert_guidance_to_rows(table))

    def _fetch_recent_observations(self) -> ObservationDataset | None:
        """Fetch from `REVISION_WINDOW` before the last archived time, or return None on failure."""
        assert self.config.origin
        artifact = self.artifact
        times = self.archive.read_table(
            "observations", self.context.clock.get_utc_now() - LAST_OBSERVATION_LOOKBACK
        )["time"]
        last_time = times.max() if len(times) else artifact.periods.validation_end
        request = FetchRequest(self.config.origin, start=(last_time - REVISION_WINDOW).normalize())
        try:
            fetched = run_fetch(request, self.context)
        except ServiceError as error:
            self.fetch_error = error
            self.diagnostics.append(Diagnostic("observation_update_failed", error=str(error)))
            return None
        if artifact.pipeline.guidance_postprocessor:
            self.diagnostics += fetched.spec_diagnostics
        return fetched.observations

    def _fetch_recent_guidance(
        self, observations: ObservationDataset
    ) -> tuple[pd.DataFrame | None, pd.Timestamp | None]:
        """Return the fetched guidance and the last archived issue time, or None for both.

        The provider's previous runs are older than the run that was current on each day, so they
        are fetched only to fill days on which no update ran.
        """
        assert self.config.origin
        current_step = get_current_step(observations, self.context.clock)
        window_start, previous_day = current_step - REVISION_WINDOW, current_step - DAY
        issue_times = self.archive.read_table("guidance", window_start)["issue_time"]
        last_archived_time = issue_times.max() if len(issue_times) else window_start
        try:
            table = fetch_guidance(
                self.config.origin,
                min(last_archived_time, previous_day),
                self.context,
                previous_runs=last_archived_time < previous_day,
            )
        except ServiceError as error:
            if self.fetch_error:
                raise
            self.diagnostics.append(Diagnostic("guidance_update_failed", error=str(error)))
            return None, None
        return table, last_archived_time

    def _drop_future_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Drop rows over a day in the future, so that a mistyped year is never the issue time."""
        is_future = rows["time"] > self.context.clock.get_utc_now() + DAY
        if is_future.any():
            self.diagnostics.append(
                Diagnostic(
                    "future_values_not_archived",
                    value_count=is_future.sum(),
                    first_time=rows["time"][is_future].min(),
                )
            )
        return rows[~is_future]

    def _filter_existing_paths(self, file_names: tuple[str, ...]) -> list[Path]:
        """Return the paths in `file_names` that exist, and report the others."""
        paths = [Path(name) for name in file_names]
        if missing_paths := [path for path in paths if not path.exists()]:
            self.diagnostics.append(Diagnostic("run_input_files_missing", paths=missing_paths))
        return [path for path in paths if path.exists()]

    def _insert_rows(
        self, table_name: str, rows: pd.DataFrame, validate: RevisionValidator | None = None
    ) -> None:
        value_count = self.archive.insert_revisions(
            table_name, rows, self.context.clock.get_utc_now(), validate
        )
        logger.info("Archived %d new or revised values in table %s", value_count, table_name)
        self.diagnostics.append(
            Diagnostic("values_archived", table=table_name, value_count=value_count)
        )
