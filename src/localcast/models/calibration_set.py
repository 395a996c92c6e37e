"""The sample of training cases on which models are calibrated and compared out of fold."""

from dataclasses import dataclass
from typing import Self

from localcast.calibration.calibrators import Calibration
from localcast.calibration.prediction import AnomalyPrediction
from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import FloatArray, concatenate_chunks
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingChunk, TrainingDataset
from localcast.models.inputs import ModelInputs
from localcast.models.persistence_state import PersistenceState
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.stats.distributions import ForecastsByTarget


@dataclass(frozen=True)
class CalibrationSet:
    """Targets and cheap predictors at the issue times of `sampler`, as (site, issue, lead, ...)."""

    task: ForecastTask
    sampler: IssueTimeSampler
    climatology: ValidTimeClimatology
    observed: FloatArray
    """The last axis is the target, in physical units."""
    observed_anomalies: FloatArray
    """The last axis is the target channel."""
    persistence_state: PersistenceState
    ridge_prediction: AnomalyPrediction
    """Out-of-fold."""

    @classmethod
    def from_dataset(
        cls, dataset: TrainingDataset, ridge: RidgeForecaster, sampler: IssueTimeSampler
    ) -> Self:
        """Build the set in one pass over `dataset`. `ridge` must hold its fit for each fold."""

        def extract_cases(
            chunk: TrainingChunk,
        ) -> tuple[
            ValidTimeClimatology, FloatArray, FloatArray, PersistenceState, AnomalyPrediction
        ]:
            issue_indices = sampler.sample_issue_indices(chunk.features.site_indices)
            inputs = ModelInputs.from_training_chunk(chunk, issue_indices)
            return (
                inputs.climatology,
                chunk.select_observed_targets(issue_indices),
                chunk.targets[:, issue_indices],
                PersistenceState.from_features(chunk.features, issue_indices),
                inputs.predict_ridge(ridge),
            )

        cases = concatenate_chunks(list(dataset.map_chunks(extract_cases)))
        return cls(dataset.task, sampler, *cases)

    @property
    def observed_by_target(self) -> dict[str, FloatArray]:
        return {target: self.observed[..., index] for index, target in enumerate(self.task.targets)}

    def calibrate(
        self, task: ForecastTask, out_of_fold: AnomalyPrediction
    ) -> tuple[Calibration, ForecastsByTarget]:
        """Fit a calibration to the anomalies `out_of_fold`, and return it with its forecasts.

        `task` has the targets of `out_of_fold`, which may be a subset of this set's.
        """
        climatology = self.climatology
        if task != self.task:
            climatology = climatology.select_channels(self.task.get_channel_indices(task.targets))
        calibration = Calibration.fit(task, out_of_fold, climatology, self.observed_by_target)
        return calibration, calibration.apply(task, out_of_fold, climatology)
