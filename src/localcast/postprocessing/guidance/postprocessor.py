"""The NWP post-processor: one EMOS model per target, and the copula of their errors."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import DAY, get_variable, get_wet_threshold
from localcast.data.reporting_resolution import dither_readings
from localcast.features.batch import FeatureBatch
from localcast.features.climatology import HarmonicClimatology
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.pipeline import FeaturePipeline
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingDataset
from localcast.models.base import ForecastModel
from localcast.models.baselines import ClimatologyModel
from localcast.models.out_of_fold import predict_out_of_fold
from localcast.postprocessing.guidance.asof_index import GuidanceIndex
from localcast.postprocessing.guidance.config import GuidanceDesignConfig, GuidanceFeatureConfig
from localcast.postprocessing.guidance.dataset import GuidanceTrainingSet
from localcast.postprocessing.guidance.design_matrix import GuidanceDesignMatrix, UnguidedForecast
from localcast.postprocessing.guidance.emos import CensoredLogisticEMOS, ContinuousEMOS, EMOSModel
from localcast.postprocessing.guidance.features import (
    GuidanceFeatures,
    GuidanceInputs,
    GuidanceSchema,
)
from localcast.postprocessing.guidance.folds import assign_day_folds
from localcast.postprocessing.scenarios.copula import EmpiricalCopula
from localcast.stats.distributions import (
    Distribution,
    FallbackDistribution,
    ForecastsByTarget,
    LocationScaleDistribution,
)

logger = logging.getLogger(__name__)

MIN_TRAINING_DAYS = 30
"""The days with both guidance and observations that a site needs for a target to be guided."""
MIN_COPULA_ISSUES = 60
"""With fewer issue times, the unguided copula estimates the dependence better."""

EMOSByTarget = dict[str, EMOSModel]
PredictorSystem = Literal["ridge", "history"]


@dataclass(frozen=True)
class GuidancePostprocessor:
    """The fitted post-processing of NWP guidance, for the targets that had enough of it."""

    schema: GuidanceSchema
    guidance_climatology: HarmonicClimatology
    """The climatology of the latest guidance values and of their errors, at the trained sites."""
    emos_models: EMOSByTarget
    fitted_site_masks: dict[str, BoolArray]
    """By target, shape (site,): True if the site had at least `MIN_TRAINING_DAYS` of guidance."""
    copula: EmpiricalCopula
    """Out-of-fold errors of the guided "model" and the unguided "history", at the same times."""
    fold_emos_models: tuple[EMOSByTarget, ...]
    """The fits without each fold. Empty in a model saved before format 6."""
    block_start_times: tuple[pd.Timestamp, ...]
    """The first issue time of each block of days. Block i belongs to fold i mod the fold count."""
    predictor_system: PredictorSystem
    """The system whose unguided forecast is a predictor: the ridge, or the model's "history"."""
    feature_config: GuidanceFeatureConfig
    design_config: GuidanceDesignConfig

    @classmethod
    def fit(
        cls,
        dataset: TrainingDataset,
        predictor_system: PredictorSystem,
        fold_models: Sequence[ForecastModel],
        climatology_model: ClimatologyModel,
    ) -> Self:
        """Fit the EMOS models and their copula.

        `fold_models` are the cross-validated models of `predictor_system`, of any class.
        """
        logger.info("Fitting the guidance post-processor")
        feature_config, design_config = GuidanceFeatureConfig(), GuidanceDesignConfig()
        training_set = GuidanceTrainingSet.from_dataset(
            dataset, fold_models, climatology_model, feature_config, design_config
        )
        task, day_indices, sampler = dataset.task, training_set.day_indices, training_set.sampler
        day_folds, block_start_days = assign_day_folds(day_indices, task)
        fits: list[EMOSByTarget] = [{} for _ in range(FOLD_COUNT + 1)]
        out_of_fold: ForecastsByTarget = {}
        site_masks, observed = {}, {}
        for target, design_matrix in training_set.design_matrices.items():
            variable = get_variable(target)
            values = training_set.observed[..., task.targets.index(target)]
            if variable.kind == "rain":
                values = dither_readings(values, variable, get_wet_threshold(task.step))
            is_usable = ~np.isnan(design_matrix.lead + values)
            day_counts = np.array([len(np.unique(day_indices[row.any(-1)])) for row in is_usable])
            has_enough_days = day_counts >= MIN_TRAINING_DAYS
            logger.debug("EMOS for %s: %d sites have enough days", target, has_enough_days.sum())
            if not has_enough_days.any():
                continue
            is_usable &= has_enough_days[:, None, None]
            model_class = CensoredLogisticEMOS if variable.kind == "rain" else ContinuousEMOS
            folds = day_folds.select(np.broadcast_to(day_indices, is_usable.shape)[is_usable])
            target_fits: Sequence[EMOSModel] = model_class.fit(
                design_matrix.select_cases(is_usable),
                values[is_usable],
                folds,
                len(day_counts),
                task,
            )
            for by_target, model in zip(fits, target_fits, strict=True):
                by_target[target] = model
            # The copula is fitted without the augmented issue times.
            is_usable[:, len(sampler.shared_indices) :] = False
            fold_masks = [
                is_usable & (day_folds.ids[day_indices] == fold) for fold in range(FOLD_COUNT)
            ]
            out_of_fold[target] = _predict_guided_out_of_fold(
                fits, design_matrix, target, fold_masks, task
            )
            site_masks[target] = has_enough_days
            observed[target] = np.where(is_usable, values, np.nan)
        *fold_fits, final_fit = fits
        if not final_fit:
            raise InputError(
                f"Training with guidance needs {MIN_TRAINING_DAYS} days that have both guidance "
                f"and observations at one site, through {dataset.source.time[-1]:%Y-%m-%d}. "
                "Give more guidance or a later ",
                Option("validation_end"),
                ", or omit ",
                Option("guidance"),
                ".",
            )
        guided_copula = EmpiricalCopula.fit(dataset, sampler, {"model": out_of_fold}, observed)
        unguided_forecasts, all_observed = predict_out_of_fold(
            {"history": fold_models}, dataset, sampler
        )
        unguided_copula = EmpiricalCopula.fit(dataset, sampler, unguided_forecasts, all_observed)
        return cls(
            training_set.schema,
            training_set.normals,
            final_fit,
            site_masks,
            replace(
                guided_copula,
                normal_scores=guided_copula.normal_scores | unguided_copula.normal_scores,
            ),
            tuple(fold_fits),
            tuple(dataset.source.time[0] + int(day) * DAY for day in block_start_days),
            predictor_system,
            feature_config,
            design_config,
        )

    def find_fold_ids(self, issue_times: pd.DatetimeIndex) -> IntArray:
        """Return, for each issue time, the index of the fold fit that was trained without it."""
        block_indices = (
            pd.DatetimeIndex(self.block_start_times).searchsorted(issue_times, "right") - 1
        )
        return np.maximum(block_indices, 0) % FOLD_COUNT

    def get_usable_copula(self) -> EmpiricalCopula | None:
        """Return the copula, or None if it has fewer than `MIN_COPULA_ISSUES` issue times."""
        return self.copula if len(self.copula.issue_days) >= MIN_COPULA_ISSUES else None

    def build_features(
        self,
        guidance_index: GuidanceIndex,
        feature_pipeline: FeaturePipeline,
        sites: IntArray,
        encoded_values: FloatArray,
        features: FeatureBatch,
        issue_indices: IntArray,
    ) -> GuidanceFeatures:
        """Return the guidance features of `sites` at `issue_indices`.

        `guidance_index` and the observed `encoded_values` (site, time, channel) cover `sites`
        followed by their neighbors.
        """
        required_sites, task = feature_pipeline.get_required_sites(sites), feature_pipeline.task
        normals = self.guidance_climatology.select_sites(
            np.minimum(required_sites, feature_pipeline.training_site_count - 1)
        )
        start_time = features.time[-1] - (encoded_values.shape[1] - 1) * task.step
        end_time = features.time[-1] + task.horizon * task.step
        inputs = GuidanceInputs(
            guidance_index,
            np.arange(len(required_sites)),
            feature_pipeline.find_neighbor_rows(sites),
            encoded_values,
            normals,
            normals.evaluate(pd.date_range(start_time, end_time, freq=task.step), task.step),
        )
        return GuidanceFeatures.from_inputs(
            self.feature_config, self.schema, inputs, features, issue_indices
        )

    def predict(
        self,
        guidance_features: GuidanceFeatures,
        sites: IntArray,
        predictors: dict[str, UnguidedForecast],
        unguided: ForecastsByTarget,
    ) -> ForecastsByTarget:
        """Return the EMOS forecasts where guidance is usable, and `unguided` elsewhere.

        `predictors` are the forecasts of `predictor_system`. In `sites`, -1 marks an unseen site.
        """
        task, forecasts = guidance_features.task, dict(unguided)
        for target, model in self.emos_models.items():
            design_matrix = GuidanceDesignMatrix.from_features(
                self.design_config, guidance_features, target, predictors[target], sites
            )
            is_fitted = self.fitted_site_masks[target][sites] & (sites >= 0)
            is_guided = model.basis.supports_lead(design_matrix) & is_fitted[:, None, None]
            guided = model.predict(design_matrix.select_cases(is_guided), target, is_guided, task)
            fallback = unguided[target]
            if isinstance(fallback, LocationScaleDistribution) and isinstance(
                guided, LocationScaleDistribution
            ):
                guided = replace(guided, limits=fallback.limits)
            raw_guidance = np.where(is_guided, guidance_features.get_raw_forecast(target), np.nan)
            forecasts[target] = FallbackDistribution(is_guided, guided, fallback, raw_guidance)
        return forecasts


def _predict_guided_out_of_fold(
    fits: list[EMOSByTarget],
    design_matrix: GuidanceDesignMatrix,
    target: str,
    fold_masks: list[BoolArray],
    task: ForecastTask,
) -> Distribution:
    """Predict the samples of each mask (site, issue, lead) with the fit that excluded its fold."""
    forecasts = [
        by_target[target].predict(design_matrix.select_cases(mask), target, mask, task)
        for by_target, mask in zip(fits, fold_masks, strict=False)
    ]
    location = np.select(fold_masks, [forecast.location for forecast in forecasts], 1)
    scale = np.select(fold_masks, [forecast.scale for forecast in forecasts], 1)
    return replace(forecasts[0], location=location, scale=scale)
