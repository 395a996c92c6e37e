"""The residual RNN: an ensemble of recurrent networks that corrects the ridge forecast."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from localcast.calibration.prediction import AnomalyPrediction
from localcast.core.array_utils import (
    FloatArray,
    IntArray,
    compute_nanmean,
    concatenate_chunks,
    safe_divide,
)
from localcast.core.config import NetworkConfig
from localcast.core.variables import DAY
from localcast.features.batch import FeatureBatch
from localcast.features.calendar import to_epoch_days
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.seasonal_coverage import find_bins
from localcast.features.training_dataset import TrainingChunk, TrainingDataset
from localcast.models.residual_rnn.config import ResidualScalingConfig
from localcast.models.residual_rnn.inputs import build_encoder_inputs, build_head_inputs
from localcast.models.residual_rnn.training_data import build_training_data, compute_loss_weights
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.nn.residual_ensemble import NetworkEnsemble
from localcast.nn.residual_network import ResidualArchitecture
from localcast.nn.samplers import SequenceSamplingConfig

logger = logging.getLogger(__name__)

HEAD_WIDTH = 128
MAX_STATES_PER_BATCH = 1_000_000
"""Steps × sequences × hidden units in one forward pass."""
NEGLIGIBLE_WEIGHT = 0.01
"""The correction weight below which a target is reported as ridge-only."""
LOG_LEAD_BANDWIDTH = 0.5
"""The standard deviation of the kernel that smooths the noisy correction weights over log lead."""


@dataclass(frozen=True)
class ResidualRNN:
    """The ridge forecaster, the network ensemble, and the shrinkage of its correction."""

    ridge: RidgeForecaster
    ensemble: NetworkEnsemble
    sampling: SequenceSamplingConfig
    scaling: ResidualScalingConfig
    correction_weights: FloatArray
    """(3, lead, target channel): weights in [0, 1] on the shift, the log scale and the skew."""

    @classmethod
    def fit(
        cls,
        dataset: TrainingDataset,
        sampler: IssueTimeSampler,
        ridge: RidgeForecaster,
        config: NetworkConfig,
        device: str,
        progress: Callable[[float], None],
    ) -> tuple[Self, AnomalyPrediction]:
        """Return the model, and its out-of-fold prediction at the issue times of `sampler`.

        The members hold out the folds in turn, and `sampler` must sample only from those folds.
        `ridge` must still have its fit for each fold.
        """
        scaling = ResidualScalingConfig()
        sequences, splits, sampling, updates_per_epoch = build_training_data(
            dataset, ridge, config, scaling
        )
        pipeline, fold_ids = dataset.context.pipeline, dataset.context.fold_ids
        architecture = ResidualArchitecture(
            config.cell,
            config.width,
            HEAD_WIDTH,
            encoder_input_count=sequences.encoder_inputs.shape[-1],
            head_input_count=sequences.head_inputs.shape[-1],
            # Static features replace the embedding on a grid, since they cover unsampled cells.
            site_count=pipeline.training_site_count if pipeline.static_features is None else 0,
            output_count=sequences.residuals.shape[-1],
            layer_count=config.layers,
        )
        logger.debug("Training %d networks: %s, %s.", len(splits), architecture, sampling)
        ensemble = NetworkEnsemble.fit(
            architecture,
            sequences,
            compute_loss_weights(dataset.task),
            splits,
            sampling,
            updates_per_epoch,
            config,
            device,
            progress,
            dataset.source.executor,
        )
        model = cls(ridge.final_model, ensemble, sampling, scaling, np.ones(0))
        del sequences

        def predict_out_of_fold(
            chunk: TrainingChunk,
        ) -> tuple[AnomalyPrediction, FloatArray, FloatArray]:
            """Return the base forecast, its standardized residuals, and two corrections.

            The corrections are (site, 2, 3, issue, lead, channel): out-of-fold, and ensemble mean.
            """
            issue_indices = sampler.sample_issue_indices(chunk.features.site_indices)
            base_forecast = ridge.predict(chunk.features, issue_indices, fold_ids)
            by_member = model._predict_corrections(chunk.features, issue_indices, base_forecast)
            out_of_fold = np.choose(fold_ids[issue_indices, None, None], by_member[:FOLD_COUNT])
            corrections = np.moveaxis(np.stack([out_of_fold, by_member.mean(0)]), 2, 0)
            errors = chunk.targets[:, issue_indices] - base_forecast.mean
            return base_forecast, errors / base_forecast.scale, corrections

        base_forecast, residuals, corrections = concatenate_chunks(
            list(dataset.map_chunks(predict_out_of_fold))
        )
        out_of_fold, ensemble_mean = np.moveaxis(corrections, 0, 2)
        weights = _fit_correction_weights(out_of_fold, ensemble_mean, residuals)
        fitted = replace(model, correction_weights=weights)
        return fitted, fitted._apply_correction(base_forecast, out_of_fold)

    @property
    def context_length(self) -> int:
        """The maximum number of feature steps that a forecast reads."""
        return self.sampling.warmup_steps + self.sampling.output_steps

    def exclude_validation(self) -> Self:
        """Return the ridge fit and the members that were trained without fold 0."""
        ensemble = self.ensemble.select_members(np.s_[::FOLD_COUNT])
        return replace(self, ridge=self.ridge.exclude_validation(), ensemble=ensemble)

    def has_negligible_weight(self, channel_indices: list[int], horizon: int) -> bool:
        """Return whether these channels' means equal the ridge's at all leads up to `horizon`."""
        return bool(
            self.correction_weights[0, :horizon][:, channel_indices].max() < NEGLIGIBLE_WEIGHT
        )

    def predict(
        self,
        features: FeatureBatch,
        issue_indices: IntArray,
        base_forecast: AnomalyPrediction,
    ) -> AnomalyPrediction:
        """Correct `base_forecast`, the prediction of `ridge` at the same `issue_indices`."""
        correction = self._predict_corrections(features, issue_indices, base_forecast).mean(0)
        if features.seasonal_novelty.any():
            # In an unobserved season, the networks' calendar term repeats the seasonal change that
            # the low-frequency anomaly already tracks. Where that is 0, the term is kept, since it
            # is the only estimate of the change.
            low_frequency = features.low_frequency_anomaly[:, issue_indices, None]
            is_tracked = low_frequency[..., : features.task.target_channel_count] != 0
            correction *= 1 - is_tracked * _compute_forecast_novelty(features, issue_indices)
        return self._apply_correction(base_forecast, correction)

    def _apply_correction(
        self, base_forecast: AnomalyPrediction, correction: FloatArray
    ) -> AnomalyPrediction:
        shift, log_scale, skew = correction * self.correction_weights[:, None, None]
        limit = self.scaling.max_log_scale
        mean = base_forecast.mean + base_forecast.scale * shift
        scale = base_forecast.scale * np.exp(np.clip(log_scale, -limit, limit))
        return AnomalyPrediction(mean, scale, self.scaling.max_skew * np.tanh(skew))

    def _predict_corrections(
        self, features: FeatureBatch, issue_indices: IntArray, base_forecast: AnomalyPrediction
    ) -> FloatArray:
        """Return each member's outputs: (member, 3, site, issue, lead, target channel).

        The hidden state is reset at fixed points of the calendar, so a forecast does not depend on
        where the data begins, and the segments between those points run as one batch.
        """
        warmup_steps, segment_length = self.sampling.warmup_steps, self.sampling.output_steps
        first_step = (features.time[0] - np.datetime64("1970")) // features.task.step
        offsets = (issue_indices + first_step) % segment_length
        segment_starts, segment_ids = np.unique(issue_indices - offsets, return_inverse=True)
        encoder_inputs, _ = build_encoder_inputs(self.scaling, features)
        head_inputs = build_head_inputs(features, base_forecast)
        site_count, _, input_count = encoder_inputs.shape
        states_per_segment = site_count * self.context_length * self.ensemble.architecture.width
        batch_size = max(MAX_STATES_PER_BATCH // states_per_segment, 1)
        result = np.empty((len(self.ensemble.losses), 3, *base_forecast.mean.shape), np.float32)
        for first_id in range(0, len(segment_starts), batch_size):
            starts = segment_starts[first_id : first_id + batch_size]
            in_batch = (segment_ids >= first_id) & (segment_ids < first_id + batch_size)
            time_indices = starts + np.arange(-warmup_steps, segment_length)[:, None]
            time_indices = np.clip(time_indices, 0, len(features.time) - 1)
            sequences = encoder_inputs[:, time_indices].swapaxes(0, 1)
            first_sequences = np.arange(site_count)[:, None] * len(starts)
            sequence_indices = first_sequences + segment_ids[in_batch] - first_id
            outputs = self.ensemble.predict(
                sequences.reshape(self.context_length, -1, input_count),
                (np.tile(warmup_steps + offsets[in_batch], site_count), sequence_indices.ravel()),
                np.concatenate(head_inputs[:, in_batch]),
                np.repeat(features.site_indices, in_batch.sum()),
            )
            result[:, :, :, in_batch] = outputs.reshape(*result.shape[:3], -1, *result.shape[4:])
        return result


def _compute_forecast_novelty(features: FeatureBatch, issue_indices: IntArray) -> FloatArray:
    """Return (site, issue, lead, target channel): the larger of the issue and valid time's."""
    task, issue_days = features.task, to_epoch_days(features.time[issue_indices])[:, None]
    valid_days = issue_days + task.leads * (task.step / DAY)
    novelty = features.seasonal_novelty[..., : task.target_channel_count]
    return np.maximum(novelty[:, find_bins(issue_days)], novelty[:, find_bins(valid_days)])


def _fit_correction_weights(
    out_of_fold: FloatArray, ensemble_mean: FloatArray, residuals: FloatArray
) -> FloatArray:
    """Return the least-squares weights (3, lead, channel) of the correction, clipped to [0, 1].

    Both corrections are (3, site, issue, lead, channel). A member's out-of-fold correction has the
    same covariance with `residuals` as the ensemble mean, so it gives the numerator. The ensemble
    mean, which is what forecasts, has a smaller variance and gives the denominator. Both are
    smoothed with a Gaussian kernel over the logarithm of the lead.
    """
    log_leads = np.log(np.arange(1, residuals.shape[2] + 1))
    kernel = np.exp(-0.5 * ((log_leads[:, None] - log_leads) / LOG_LEAD_BANDWIDTH) ** 2)

    def fit_weight(
        member_values: FloatArray, ensemble_values: FloatArray, targets: FloatArray
    ) -> FloatArray:
        covariance = compute_nanmean(member_values * targets, (0, 1))
        variance = compute_nanmean(ensemble_values**2, (0, 1))
        return np.clip(safe_divide(kernel @ covariance, kernel @ variance), 0, 1)

    shift_weight = fit_weight(out_of_fold[0], ensemble_mean[0], residuals)
    absolute_error = np.abs(residuals - shift_weight * out_of_fold[0])
    mean_log_scale = out_of_fold[1].mean((0, 1))
    relative_error = safe_divide(absolute_error, compute_nanmean(absolute_error, (0, 1))) - 1
    scale_weight = fit_weight(
        out_of_fold[1] - mean_log_scale, ensemble_mean[1] - mean_log_scale, relative_error
    )
    return np.array([shift_weight, scale_weight, scale_weight], np.float32)
