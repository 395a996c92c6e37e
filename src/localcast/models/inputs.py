"""The inputs of `ForecastModel.predict`."""

from dataclasses import dataclass, field
from typing import Self

from localcast.calibration.prediction import AnomalyPrediction
from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import IntArray
from localcast.features.batch import FeatureBatch
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingChunk
from localcast.models.ridge.predictor import RidgeForecaster


@dataclass(frozen=True)
class ModelInputs:
    """The features of a chunk of sites, and the issue times to forecast from."""

    features: FeatureBatch
    issue_indices: IntArray
    """Shape (issue,): indices into `features.time`."""
    climatology: ValidTimeClimatology
    fold_ids: IntArray | None = None
    """Shape (time,): the fold of each issue time, in cross-validation only."""
    _ridge_predictions: dict[int, AnomalyPrediction] = field(default_factory=dict, init=False)

    @classmethod
    def from_training_chunk(
        cls, chunk: TrainingChunk, issue_indices: IntArray, features: FeatureBatch | None = None
    ) -> Self:
        """Return out-of-fold inputs. `features` replace the chunk's, as for augmentation."""
        climatology = ValidTimeClimatology.from_normals(
            chunk.context.pipeline, chunk.features.site_indices, chunk.mean_and_std, issue_indices
        )
        return cls(features or chunk.features, issue_indices, climatology, chunk.fold_ids)

    def select_variables(self, task: ForecastTask) -> Self:
        """Return the inputs of a model whose `task` has some or all of these variables."""
        if task == self.features.task:
            return self
        channel_indices = self.features.task.get_channel_indices(task.targets)
        return type(self)(
            self.features.select_variables(task),
            self.issue_indices,
            self.climatology.select_channels(channel_indices),
            self.fold_ids,
        )

    def predict_ridge(self, ridge: RidgeForecaster) -> AnomalyPrediction:
        """Return the prediction of `ridge`, computed once for all models that share its weights."""
        key = id(ridge.global_weights)
        if key not in self._ridge_predictions:
            prediction = ridge.predict(self.features, self.issue_indices, self.fold_ids)
            self._ridge_predictions[key] = prediction
        return self._ridge_predictions[key]
