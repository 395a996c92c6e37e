"""Fits a forecast pipeline: features, baselines, the model, EMOS and the copula."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray, compute_nanmean
from localcast.core.config import Settings
from localcast.core.geo import compute_distances_km, compute_grid_spacing
from localcast.core.parallel import imap_threads, limit_blas_threads
from localcast.core.variables import get_variable
from localcast.features.data_source import TrainingDataSource
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingDataset
from localcast.inference.pipeline import BaselineModels, ForecastPipeline
from localcast.models.base import FitContext, FitResult, ForecastModel
from localcast.models.baselines import ClimatologyModel, DampedPersistenceModel
from localcast.models.calibration_set import CalibrationSet
from localcast.models.out_of_fold import predict_out_of_fold
from localcast.models.registry import get_model_class
from localcast.models.ridge.model import RidgeModel
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.nn.ensemble_training import map_torch_jobs
from localcast.postprocessing.guidance.postprocessor import GuidancePostprocessor
from localcast.postprocessing.scenarios.copula import EmpiricalCopula
from localcast.stats.distributions import ForecastsByTarget

logger = logging.getLogger(__name__)

CALIBRATION_SAMPLE_COUNT = 300_000
"""The number of forecasts per target for calibration, summed over all sites and leads."""
MIN_CALIBRATION_ISSUES = 400
RIDGE_PROGRESS_FRACTION = 0.1


@limit_blas_threads()
def fit_pipeline(
    data_source: TrainingDataSource,
    train_end: pd.Timestamp,
    settings: Settings,
    device: str,
    report_progress: Callable[[float], None],
) -> ForecastPipeline:
    """Fit all stages. `report_progress` receives each completed fraction of the work."""
    model_class = get_model_class(settings)
    sampled_fraction = len(data_source.sampled_site_indices) / len(data_source.site_names)
    feature_fraction = 0.1 + 0.5 * (1 - sampled_fraction)
    logger.info("Fitting features at %d sites", len(data_source.site_names))
    dataset = TrainingDataset.from_source(
        data_source, train_end, settings.seed, _scale_progress(report_progress, feature_fraction)
    )
    model_class.validate_dataset(dataset, settings)

    logger.info("Fitting the ridge regression and the baselines")
    ridge = RidgeForecaster.fit(dataset)
    report_progress(RIDGE_PROGRESS_FRACTION)
    calibration_set = CalibrationSet.from_dataset(dataset, ridge, _create_sampler(dataset))
    context = FitContext(dataset, calibration_set, ridge, settings, device, lambda fraction: None)
    ridge_fit = RidgeModel.fit(context)
    climatology_fit = ClimatologyModel.fit(context)
    persistence_fit = DampedPersistenceModel.fit(context)
    baselines = BaselineModels(climatology_fit.model, persistence_fit.model, ridge_fit.model)
    baseline_fits: dict[str, FitResult[ForecastModel]] = {
        "ridge": ridge_fit,
        "climatology": climatology_fit,
        "damped_persistence": persistence_fit,
    }
    out_of_fold = {system: fit.out_of_fold for system, fit in baseline_fits.items()}

    # If it need not wait for the model, EMOS is fitted first, since it may reject the guidance.
    postprocessor = None
    if data_source.guidance and not model_class.capabilities.predicts_out_of_fold:
        postprocessor = GuidancePostprocessor.fit(
            dataset, "ridge", _get_fold_models([ridge_fit]), baselines.climatology
        )

    sampler = model_class.restrict_sampler(calibration_set.sampler, dataset, settings)
    if sampler is not calibration_set.sampler:
        calibration_set = CalibrationSet.from_dataset(dataset, ridge, sampler)
        fold_models = {system: _get_fold_models([fit]) for system, fit in baseline_fits.items()}
        out_of_fold = predict_out_of_fold(fold_models, dataset, sampler)[0]
    model_fraction = 1 - RIDGE_PROGRESS_FRACTION - feature_fraction
    context = replace(
        context,
        calibration_set=calibration_set,
        report_progress=_scale_progress(report_progress, model_fraction),
    )
    model_fits = _fit_models(model_class, context)
    if data_source.guidance and postprocessor is None:
        postprocessor = GuidancePostprocessor.fit(
            dataset, "history", _get_fold_models(model_fits), baselines.climatology
        )

    out_of_fold["model"] = {
        target: forecast for fit in model_fits for target, forecast in fit.out_of_fold.items()
    }
    observed = calibration_set.observed_by_target
    copula_forecasts = {system: out_of_fold[system] for system in ("model", "climatology")}
    holdout_start = train_end
    if model_class.capabilities.trains_on_validation:
        # Fold 0 is the validation period, or the last part of a very long one.
        holdout_start = data_source.time[dataset.context.fold_ids != 0][-1] + dataset.task.step
    return ForecastPipeline(
        site_names=data_source.site_names,
        coordinates=data_source.coordinates,
        feature_pipeline=dataset.context.pipeline,
        models=tuple(fit.model for fit in model_fits),
        baselines=baselines,
        out_of_fold_rmse={
            system: _compute_rmse_by_lead(by_target, observed)
            for system, by_target in out_of_fold.items()
        },
        copula=EmpiricalCopula.fit(dataset, sampler, copula_forecasts, observed),
        guidance_postprocessor=postprocessor,
        holdout_start=holdout_start,
        cell_radius_km=_compute_cell_radius_km(data_source),
    )


def _create_sampler(dataset: TrainingDataset) -> IssueTimeSampler:
    """Return the sampler of calibration issue times, of which all chunks share three quarters."""
    forecasts_per_issue = len(dataset.site_indices) * dataset.task.horizon
    issue_count = max(CALIBRATION_SAMPLE_COUNT // forecasts_per_issue, MIN_CALIBRATION_ISSUES)
    context = dataset.context
    return IssueTimeSampler(context.has_target, issue_count, context.seed, issue_count * 3 // 4)


def _fit_models(
    model_class: type[ForecastModel], context: FitContext
) -> list[FitResult[ForecastModel]]:
    """Fit one model for all targets (MIMO), or one for each target (SISO)."""
    dataset, task = context.dataset, context.task
    subtasks = [task]
    if context.settings.mode == "siso":
        subtasks = [task.select_target(target) for target in task.targets]
    report_progress = _scale_progress(context.report_progress, 1 / len(subtasks))

    def fit_model(subtask: ForecastTask) -> FitResult[ForecastModel]:
        subtask_dataset = replace(dataset, task=subtask)
        return model_class.fit(
            replace(context, dataset=subtask_dataset, report_progress=report_progress)
        )

    logger.info("Fitting %d %s on %s", len(subtasks), model_class.__name__, context.device)
    # For a large dataset the models are fitted sequentially, so that memory holds only one.
    return map_torch_jobs(fit_model, subtasks, imap_threads if dataset.cached_chunk else map)


def _get_fold_models(fits: Sequence[FitResult[ForecastModel]]) -> Sequence[ForecastModel]:
    fold_models = [fit.fold_model for fit in fits if fit.fold_model is not None]
    if len(fold_models) < len(fits):
        class_name = type(fits[0].model).__name__
        raise TypeError(f"{class_name} declares predicts_out_of_fold, but returned no fold_model.")
    return fold_models


def _scale_progress(
    report_progress: Callable[[float], None], factor: float
) -> Callable[[float], None]:
    return lambda fraction: report_progress(factor * fraction)


def _compute_cell_radius_km(data_source: TrainingDataSource) -> float | None:
    """Return half the diagonal of a grid cell at the equator, or None for stations."""
    if data_source.grid_indices is None:
        return None
    latitudes, longitudes = data_source.coordinates.T
    half_spacing = max(compute_grid_spacing(latitudes, longitudes, np.min) or (0.0,)) / 2
    return float(compute_distances_km(np.zeros((1, 2)), np.full((1, 2), half_spacing)).item())


def _compute_rmse_by_lead(
    forecasts: ForecastsByTarget, observed: dict[str, FloatArray]
) -> dict[str, tuple[float, ...]]:
    scores = {}
    for target, forecast in forecasts.items():
        errors = (
            get_variable(target).unwrap_direction(observed[target], forecast.mean) - forecast.mean
        )
        scores[target] = tuple(np.sqrt(compute_nanmean(errors**2, (0, 1))).round(3).tolist())
    return scores
