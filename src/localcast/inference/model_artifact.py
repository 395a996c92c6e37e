"""The model artifact: a fitted pipeline and its metadata, as stored in a model directory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.bounding_box import compute_bounding_box
from localcast.core.config import ReadOptions, Settings
from localcast.core.diagnostics import Diagnostic
from localcast.data.grid import Grid
from localcast.data.observations import ObservationDataset
from localcast.inference.pipeline import ForecastPipeline

REANALYSIS_DIAGNOSTIC = Diagnostic("reanalysis_scores_are_optimistic")


@dataclass(frozen=True)
class TrainingPeriods:
    """The inclusive bounds of the training and validation periods. Later data is the test set."""

    start: pd.Timestamp
    train_end: pd.Timestamp
    validation_end: pd.Timestamp

    def describe(self, step: pd.Timedelta, observations: ObservationDataset | None) -> Diagnostic:
        """Return the periods as a diagnostic. The test period ends with any `observations`."""
        return Diagnostic(
            "data_split_periods",
            start=self.start,
            train_end=self.train_end,
            validation_end=self.validation_end,
            test_end=None if observations is None else observations.time[-1],
            step=step,
        )


@dataclass(frozen=True)
class ModelArtifact:
    """A fitted pipeline with the settings and the data periods that produced it."""

    settings: Settings
    """Fully resolved, so that training again with them reproduces the model."""
    read_options: ReadOptions
    periods: TrainingPeriods
    is_reanalysis: bool
    diagnostics: tuple[Diagnostic, ...]
    """The findings of training."""
    pipeline: ForecastPipeline

    def describe_ridge_only_targets(self) -> list[Diagnostic]:
        """Return a diagnostic if the network correction of any target has no weight."""
        targets = self.pipeline.find_ridge_only_targets()
        return [Diagnostic("model_is_ridge_only", variables=targets)] if targets else []

    def describe_provenance(
        self, observations: ObservationDataset | None = None
    ) -> list[Diagnostic]:
        """Describe the training data, and the test period of `observations` if given."""
        step, preset = self.pipeline.task.step, self.settings.preset_config
        diagnostics = [self.periods.describe(step, observations), self._describe_training_area()]
        if preset.citation:
            diagnostics.append(
                Diagnostic("model_is_preset", preset=self.settings.preset, source=preset.citation)
            )
        caveats = self.describe_ridge_only_targets()
        if self.is_reanalysis:
            caveats.append(REANALYSIS_DIAGNOSTIC)
        return [*diagnostics, *self.diagnostics, *caveats]

    def _describe_training_area(self) -> Diagnostic:
        pipeline, cutoff = self.pipeline, self.periods.validation_end
        step = pipeline.task.step
        if pipeline.cell_radius_km is None:
            return Diagnostic(
                "trained_on_sites", sites=pipeline.site_names, cutoff=cutoff, step=step
            )
        return Diagnostic(
            "trained_on_grid",
            cell_count=len(pipeline.site_names),
            corner_cells=self.list_corner_names(),
            cutoff=cutoff,
            step=step,
        )

    def list_corner_names(self) -> list[str]:
        """Return the names of the south-west and north-east cells of the grid's bounding box."""
        corner, extent = compute_bounding_box(self.pipeline.coordinates)
        return list(
            Grid(*np.column_stack([corner, corner + extent])).format_cell_names(np.array([0, 3]))
        )
