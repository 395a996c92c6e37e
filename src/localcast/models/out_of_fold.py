"""Forecasts of several models together, and out-of-fold forecasts of the training period."""

from collections.abc import Sequence

from localcast.core.array_utils import FloatArray, concatenate_chunks
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.training_dataset import TrainingChunk, TrainingDataset
from localcast.models.base import ForecastModel
from localcast.models.inputs import ModelInputs
from localcast.stats.distributions import ForecastsBySystem, ForecastsByTarget, concatenate_sites


def predict_targets(models: Sequence[ForecastModel], inputs: ModelInputs) -> ForecastsByTarget:
    """Return the forecasts of `models`, which divide the targets of `inputs` among them."""
    return {
        target: forecast
        for model in models
        for target, forecast in model.predict(inputs.select_variables(model.task)).items()
    }


def predict_out_of_fold(
    fold_models: dict[str, Sequence[ForecastModel]],
    dataset: TrainingDataset,
    sampler: IssueTimeSampler,
) -> tuple[ForecastsBySystem, dict[str, FloatArray]]:
    """Return each system's forecasts at the issue times of `sampler`, and each target's values.

    `fold_models` holds the `FitResult.fold_model` of each model of each system.
    """

    def predict_chunk(chunk: TrainingChunk) -> tuple[ForecastsBySystem, FloatArray]:
        issue_indices = sampler.sample_issue_indices(chunk.features.site_indices)
        inputs = ModelInputs.from_training_chunk(chunk, issue_indices)
        forecasts = {name: predict_targets(models, inputs) for name, models in fold_models.items()}
        return forecasts, chunk.select_observed_targets(issue_indices)

    chunk_forecasts, chunk_values = zip(*dataset.map_chunks(predict_chunk), strict=True)
    targets, observed = dataset.task.targets, concatenate_chunks(chunk_values)
    forecasts = {
        system: {
            target: concatenate_sites([chunk[system][target] for chunk in chunk_forecasts])
            for target in targets
        }
        for system in fold_models
    }
    return forecasts, {target: observed[..., index] for index, target in enumerate(targets)}
