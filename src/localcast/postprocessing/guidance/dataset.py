"""The training set of the EMOS regressions: predictors and observations at guided issue times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from localcast.core.array_utils import FloatArray, IntArray, concatenate_chunks
from localcast.core.variables import get_variable
from localcast.features.calendar import count_steps
from localcast.features.climatology import HarmonicClimatology
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.pipeline_fitting import concatenate_climatology_fits
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingChunk, TrainingDataset
from localcast.models.base import ForecastModel
from localcast.models.baselines import ClimatologyModel
from localcast.models.inputs import ModelInputs
from localcast.models.out_of_fold import predict_targets
from localcast.postprocessing.guidance.asof_index import GuidanceIndex, to_step_numbers
from localcast.postprocessing.guidance.config import GuidanceDesignConfig, GuidanceFeatureConfig
from localcast.postprocessing.guidance.design_matrix import GuidanceDesignMatrix, UnguidedForecast
from localcast.postprocessing.guidance.features import (
    GuidanceFeatures,
    GuidanceInputs,
    GuidanceSchema,
)
from localcast.postprocessing.guidance.wind_direction import expand_direction_columns
from localcast.stats.distributions import (
    Distribution,
    ForecastsByTarget,
    HurdleDistribution,
    LocationScaleDistribution,
)

MAX_SAMPLE_COUNT = 400_000
"""The limit on sites times issue times times leads, unless `MIN_ISSUE_COUNT` exceeds it."""
MIN_ISSUE_COUNT = 400
WET_PROBABILITY_RANGE = (0.005, 0.995)
"""Keeps the logit of the unguided wet probability finite."""


@dataclass(frozen=True)
class GuidanceTrainingSet:
    """The issue times of `sampler`, followed by a subset of them with missing-data augmentation."""

    schema: GuidanceSchema
    normals: HarmonicClimatology
    """The climatology of the latest guidance values and of their errors."""
    sampler: IssueTimeSampler
    design_matrices: dict[str, GuidanceDesignMatrix]
    """By target."""
    observed: FloatArray
    """Shape (site, issue, lead, target)."""
    day_indices: IntArray
    """Shape (issue, 1): days since the start of the record."""

    @classmethod
    def from_dataset(
        cls,
        dataset: TrainingDataset,
        fold_models: Sequence[ForecastModel],
        climatology_model: ClimatologyModel,
        feature_config: GuidanceFeatureConfig,
        design_config: GuidanceDesignConfig,
    ) -> Self:
        """Build the training set, with the out-of-fold forecasts of `fold_models` as predictors."""
        data_source, task = dataset.source, dataset.task
        assert data_source.guidance is not None
        table = data_source.guidance.mean_table
        columns = expand_direction_columns(
            name for name in table.columns[3:] if table[name].notna().any()
        )
        guidance_index = GuidanceIndex.from_table(table, data_source.site_names, columns, task.step)
        schema = GuidanceSchema.from_index(columns, guidance_index, task)
        step_numbers = to_step_numbers(data_source.time, task.step)

        climatology_config = dataset.context.pipeline.climatology.config

        def fit_chunk_normals(chunk: TrainingChunk) -> tuple[HarmonicClimatology, FloatArray]:
            features = chunk.features
            latest = schema.compute_latest_forecasts(
                guidance_index, features.site_indices, features.values, step_numbers, task
            )
            return HarmonicClimatology.fit(
                latest, features.time, task.step, ["plain"] * latest.shape[-1], climatology_config
            )

        chunk_fits = list(dataset.map_chunks(fit_chunk_normals))
        normals, yearly_weights = concatenate_climatology_fits(chunk_fits)
        issue_count = max(
            MAX_SAMPLE_COUNT // (len(dataset.site_indices) * task.horizon), MIN_ISSUE_COUNT
        )
        is_eligible = dataset.context.has_target & guidance_index.has_future_guidance(step_numbers)
        sampler = IssueTimeSampler(is_eligible, issue_count, dataset.context.seed, issue_count)
        clean_issues = sampler.shared_indices
        # The stride limits the augmented samples to about a quarter of `MAX_SAMPLE_COUNT`.
        sample_count = len(clean_issues) * len(dataset.site_indices) * task.horizon
        augmented_issues = clean_issues[:: 1 + sample_count * 4 // MAX_SAMPLE_COUNT]
        all_issues = np.append(clean_issues, augmented_issues)

        def build_chunk_samples(
            chunk: TrainingChunk,
        ) -> tuple[tuple[GuidanceDesignMatrix, ...], FloatArray]:
            feature_pipeline, sites = chunk.context.pipeline, chunk.features.site_indices
            required_sites = feature_pipeline.get_required_sites(sites)
            chunk_normals = normals.select_sites(required_sites)
            leave_one_year_out = chunk_normals.evaluate_leave_one_year_out(
                yearly_weights[required_sites], chunk.features.time, task.step
            )

            def build_matrices(
                issue_indices: IntArray, is_augmented: bool
            ) -> list[GuidanceDesignMatrix]:
                features = chunk.compute_augmented_features() if is_augmented else chunk.features
                inputs = GuidanceInputs(
                    guidance_index,
                    required_sites,
                    feature_pipeline.find_neighbor_rows(sites),
                    chunk.encode_observations(is_augmented),
                    chunk_normals,
                    leave_one_year_out,
                )
                guidance_features = GuidanceFeatures.from_inputs(
                    feature_config, schema, inputs, features, issue_indices
                )
                if is_augmented:
                    guidance_features = guidance_features.simulate_missing_inputs(
                        chunk.create_rng(2)
                    )
                model_inputs = ModelInputs.from_training_chunk(chunk, issue_indices, features)
                forecasts = predict_targets(fold_models, model_inputs)
                unguided = build_unguided_forecasts(forecasts, climatology_model, model_inputs)
                return [
                    GuidanceDesignMatrix.from_features(
                        design_config, guidance_features, target, forecast, sites
                    )
                    for target, forecast in unguided.items()
                ]

            clean_matrices = build_matrices(clean_issues, is_augmented=False)
            augmented_matrices = build_matrices(augmented_issues, is_augmented=True)
            chunk_matrices = tuple(
                clean.concatenate_issues(augmented)
                for clean, augmented in zip(clean_matrices, augmented_matrices, strict=True)
            )
            return chunk_matrices, chunk.select_observed_targets(all_issues)

        matrices, observed = (
            concatenate_chunks(list(dataset.map_chunks(build_chunk_samples)))
            if len(clean_issues)
            else ((), np.empty(0))
        )
        day_indices = all_issues[:, None] // count_steps(1, task.step)
        design_matrices = dict(zip(_list_supported_targets(task), matrices, strict=False))
        return cls(schema, normals, sampler, design_matrices, observed, day_indices)


def build_unguided_forecasts(
    forecasts: ForecastsByTarget, climatology_model: ClimatologyModel, inputs: ModelInputs
) -> dict[str, UnguidedForecast]:
    """Return a model's `forecasts` of `inputs`, and the climatological ones, as EMOS predictors."""
    reference_forecasts = climatology_model.predict_zero_anomaly(inputs.climatology)
    return {
        target: UnguidedForecast(
            *_extract_parameters(forecasts[target]),
            *_extract_parameters(reference_forecasts[target]),
        )
        for target in _list_supported_targets(climatology_model.task)
    }


def _extract_parameters(forecast: Distribution) -> tuple[FloatArray, FloatArray]:
    """Return the location and scale, or for precipitation the wet logit and log mean excess."""
    if isinstance(forecast, HurdleDistribution):
        wet_probability = np.clip(forecast.wet_probability, *WET_PROBABILITY_RANGE)
        return logit(wet_probability), np.log(forecast.mean_excess)
    assert isinstance(forecast, LocationScaleDistribution)
    return forecast.location, forecast.scale


def _list_supported_targets(task: ForecastTask) -> list[str]:
    return [target for target in task.targets if get_variable(target).kind != "direction"]
