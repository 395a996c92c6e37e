"""The model of the presets: a sliding-window RNN, calibrated on its validation errors."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from localcast.calibration.calibrators import Calibration
from localcast.calibration.prediction import AnomalyPrediction
from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import FloatArray, IntArray, compute_nanmean, safe_divide
from localcast.core.bounding_box import compute_box_offsets
from localcast.core.config import NetworkConfig, Settings
from localcast.core.diagnostics import Diagnostic
from localcast.core.geo import compute_distances_km
from localcast.core.variables import get_variable
from localcast.features.batch import ObservationBatch
from localcast.features.data_source import TrainingDataSource
from localcast.features.rolling import forward_fill_with_age
from localcast.features.targets import select_targets
from localcast.features.training_dataset import TrainingDataset
from localcast.models.base import FitContext, FitResult, ForecastModel, ModelCapabilities
from localcast.models.inputs import ModelInputs
from localcast.models.network_limits import check_network_limits
from localcast.models.window_rnn.data_checks import validate_sites, validate_window_counts
from localcast.models.window_rnn.predictor import WindowRNN, split_issue_times
from localcast.models.window_rnn.scaling import extract_raw_columns, list_column_variables
from localcast.stats.distributions import ForecastsByTarget, HurdleDistribution

POOLED_PRIOR_SAMPLES = 10
"""The weight, in samples, of the all-site mean in each site's validation statistics."""
MAX_IN_SAMPLE_WINDOWS = 20_000


@dataclass(frozen=True)
class ValidationStatistics:
    """Statistics for calibration. The last row of each site axis is pooled, for unseen sites."""

    mse: FloatArray
    """Shape (site + 1, lead, target column): the mean squared validation error."""
    channel_means: FloatArray
    """Shape (site + 1, target channel): the mean encoded value."""
    column_means: FloatArray
    """Shape (site + 1, target column): the mean value in physical units."""
    imputation_mse: FloatArray
    """Shape (age, target column): the mean squared error of an imputed value, by gap length."""


@dataclass(frozen=True)
class WindowRNNModel(ForecastModel):
    """The calibrated window RNN. Its mean is the network's output, clipped to physical limits."""

    capabilities = ModelCapabilities(
        accepts_guidance=False,
        trains_on_validation=False,
        uses_climatology=False,
        has_networks=True,
    )

    predictor: WindowRNN
    validation_statistics: ValidationStatistics
    calibration: Calibration
    in_sample_scores: dict[str, dict[str, float]]
    """By target, `mse` and `mae` on the training windows, if the preset's source reports them."""

    @classmethod
    def fit(cls, context: FitContext) -> FitResult[Self]:
        dataset, calibration_set, task = context.dataset, context.calibration_set, context.task
        batch, coordinates = dataset.load_observations(), dataset.source.coordinates
        train_step_count, preset = dataset.train_step_count, context.settings.preset_config
        network_config = NetworkConfig.from_settings(context.settings)
        predictor = WindowRNN.fit(
            batch,
            train_step_count,
            coordinates,
            preset,
            network_config,
            context.device,
            context.report_progress,
            dataset.source.executor,
        )
        issue_indices = calibration_set.sampler.sample_issue_indices(dataset.site_indices)
        predicted, values = predictor.predict(batch, issue_indices), _extract_target_values(batch)
        squared_errors = (predicted - select_targets(values, task.horizon, issue_indices)) ** 2
        squared_errors = np.where(np.isnan(values[:, issue_indices, None]), np.nan, squared_errors)
        # If `batch` is a sample of a grid, only the pooled row applies to the other cells.
        rows = slice(None if len(values) == len(coordinates) else -1, None)
        statistics = ValidationStatistics(
            mse=_compute_site_means(squared_errors)[rows],
            channel_means=_compute_site_means(
                batch.values[:, train_step_count:, : task.target_channel_count]
            )[rows],
            column_means=_compute_site_means(values[:, train_step_count:])[rows],
            imputation_mse=_estimate_imputation_mse(
                values[:, :train_step_count], network_config.window
            ),
        )
        anomalies, climatology = _to_anomalies(statistics, batch, issue_indices, predicted)
        calibration = Calibration.fit(
            task, anomalies, climatology, calibration_set.observed_by_target
        )
        scores = (
            _score_in_sample(predictor, batch, train_step_count) if preset.scores_in_sample else {}
        )
        model = cls(task, predictor, statistics, calibration, scores)
        return FitResult(model, model._calibrate(batch, issue_indices, predicted))

    def predict(self, inputs: ModelInputs) -> ForecastsByTarget:
        batch, issue_indices = inputs.features, inputs.issue_indices
        return self._calibrate(batch, issue_indices, self.predictor.predict(batch, issue_indices))

    @property
    def context_length(self) -> int:
        return self.predictor.context_length

    @classmethod
    def get_default_settings(cls, step: pd.Timedelta) -> dict[str, Any]:
        """Return the conventional settings of a plain LSTM, which each preset overrides in part."""
        return {
            "cell": "lstm",
            "mode": "mimo",
            "window": 30,
            "layers": 1,
            "width": 64,
            "dropout": 0.0,
            "epochs": 20,
            "batch_size": 64,
            "learning_rate": 0.001,
            "ensemble": 1,
            "early_stopping": 0,
        }

    @classmethod
    def validate_settings(cls, data_source: TrainingDataSource, settings: Settings) -> None:
        validate_sites(data_source, settings)
        site_group_count = 1 if settings.preset_config.pools_sites else len(data_source.site_names)
        check_network_limits(data_source.task, settings, site_group_count)

    @classmethod
    def validate_dataset(cls, dataset: TrainingDataset, settings: Settings) -> None:
        validate_window_counts(
            dataset.load_observations(),
            dataset.train_step_count,
            NetworkConfig.from_settings(settings).window,
            dataset.source.site_names,
        )

    def get_rejection_reason(self, site_name: str, position: FloatArray) -> Diagnostic | None:
        box = self.predictor.bounding_box
        if box is None:
            return Diagnostic("preset_is_site_specific", sites=[site_name])
        if np.isnan(box).any():
            return None
        if np.isnan(position).any():
            return Diagnostic("preset_needs_coordinates", sites=[site_name])
        nearest_position = box[0] + np.clip(compute_box_offsets(position[None], box), 0, box[1])
        distance = compute_distances_km(position[None], nearest_position).item()
        if distance < 1:
            return None
        return Diagnostic(
            "site_outside_preset_area", sites=[site_name], distance_km=round(distance)
        )

    def _calibrate(
        self, batch: ObservationBatch, issue_indices: IntArray, predicted: FloatArray
    ) -> ForecastsByTarget:
        anomalies, climatology = _to_anomalies(
            self.validation_statistics, batch, issue_indices, predicted
        )
        forecasts = self.calibration.apply(self.task, anomalies, climatology)
        for target, forecast in forecasts.items():
            if isinstance(forecast, HurdleDistribution):
                amount = predicted[..., list_column_variables(self.task.targets).index(target)]
                mean = np.clip(amount, *get_variable(target).valid_range)
                forecasts[target] = replace(forecast, mean_override=mean)
        return forecasts


def _to_anomalies(
    statistics: ValidationStatistics,
    batch: ObservationBatch,
    issue_indices: IntArray,
    predicted: FloatArray,
) -> tuple[AnomalyPrediction, ValidTimeClimatology]:
    """Express `predicted` as anomalies from a constant climatology, as `Calibration` requires."""
    task, column_targets = batch.task, list_column_variables(batch.task.targets)
    ages = forward_fill_with_age(_extract_target_values(batch))[1][:, issue_indices]
    ages = np.minimum(ages, len(statistics.imputation_mse) - 1)
    rows = np.minimum(batch.site_indices, len(statistics.mse) - 1)
    imputation_mse = statistics.imputation_mse[ages, np.arange(len(column_targets))]
    error_std = np.sqrt(statistics.mse[rows, None] + imputation_mse[:, :, None] + 1e-8)
    # Precipitation has one network column and two channels.
    channel_counts = [2 if get_variable(name).kind == "rain" else 1 for name in column_targets]
    channel_columns = np.repeat(np.arange(len(column_targets)), channel_counts)
    mean = statistics.channel_means[rows, None, None]
    ratio_to_mean = safe_divide(
        np.maximum(predicted, 0), statistics.column_means[rows, None, None], 1
    )
    ratio_to_mean = np.where(ages[:, :, None] > 0, 1, ratio_to_mean)
    is_precipitation = np.array(task.channel_kinds[: task.target_channel_count]) == "rain"
    channel_values = np.where(
        is_precipitation,
        mean * ratio_to_mean[..., channel_columns],
        predicted[..., channel_columns],
    )
    anomaly = channel_values - mean
    climatology = ValidTimeClimatology(
        np.broadcast_to(mean, anomaly.shape), np.ones_like(anomaly), mean, np.zeros_like(mean, bool)
    )
    return AnomalyPrediction.from_normal(anomaly, error_std[..., channel_columns]), climatology


def _extract_target_values(batch: ObservationBatch) -> FloatArray:
    return extract_raw_columns(batch, batch.task.targets)


def _compute_site_means(samples: FloatArray) -> FloatArray:
    """Return site means of `samples` (site, sample, ...), shrunk to the pooled mean in row -1."""
    pooled_mean, counts = compute_nanmean(samples, (0, 1)), (~np.isnan(samples)).sum(1)
    weighted_sums = counts * compute_nanmean(samples, 1) + POOLED_PRIOR_SAMPLES * pooled_mean
    site_means = weighted_sums / (counts + POOLED_PRIOR_SAMPLES)
    return np.concatenate([site_means, pooled_mean[None]], dtype=np.float32)


def _estimate_imputation_mse(values: FloatArray, window: int) -> FloatArray:
    """Return the MSE (age, column) of forward filling for `window` steps, and then of the mean."""
    ages = np.unique(np.geomspace(1, window, 12).round().astype(int))
    squared_changes = np.array(
        [compute_nanmean((values[:, age:] - values[:, :-age]) ** 2, (0, 1)) for age in ages]
    )
    forward_fill_mse = [
        np.interp(np.arange(window + 1), [0, *ages], [0, *column]) for column in squared_changes.T
    ]
    variance = compute_nanmean((values - compute_nanmean(values, 1)[:, None]) ** 2, (0, 1))
    mse_by_age = np.vstack([np.transpose(forward_fill_mse), variance])
    return np.maximum.accumulate(mse_by_age).astype(np.float32)


def _score_in_sample(
    predictor: WindowRNN, batch: ObservationBatch, train_step_count: int
) -> dict[str, dict[str, float]]:
    """Return each target's `mse` and `mae` on a strided subset of the training windows."""
    train_mask = split_issue_times(batch, train_step_count, predictor.window)[0]
    issue_indices = np.flatnonzero(train_mask.any(0))
    stride = 1 + len(issue_indices) * len(train_mask) // MAX_IN_SAMPLE_WINDOWS
    issue_indices = issue_indices[::stride]
    observed = select_targets(_extract_target_values(batch), batch.task.horizon, issue_indices)
    errors = np.abs(predictor.predict(batch, issue_indices) - observed)
    errors = errors[train_mask[:, issue_indices]]
    return {
        target: {
            score: float(compute_nanmean(errors[..., column] ** power, (0, 1)))
            for score, power in (("mse", 2), ("mae", 1))
        }
        for column, target in enumerate(list_column_variables(batch.task.targets))
        if get_variable(target).kind != "direction"
    }
