"""The training plan: resolved settings, split and variables, ready to be fitted."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from localcast.core.config import DEVICES, NetworkConfig, Settings, validate_choice
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.executor import Executor
from localcast.core.options import Option
from localcast.core.variables import DAY, VARIABLES
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.features.data_source import TrainingDataSource
from localcast.features.loading import MIN_VALID_VALUES, build_data_source, count_valid_values
from localcast.features.task import ForecastTask
from localcast.inference.model_artifact import ModelArtifact, TrainingPeriods
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.site_matching import list_nonseasonal_targets
from localcast.models.base import ModelCapabilities
from localcast.models.registry import get_model_class
from localcast.training.pipeline_training import fit_pipeline
from localcast.training.resource_limits import check_training_set_size
from localcast.training.split import choose_split
from localcast.training.variable_selection import (
    resample_for_preset,
    resolve_variable_names,
    select_forecast_task,
)

logger = logging.getLogger(__name__)

MIN_RELIABLE_CLIMATOLOGY_LENGTH = 730 * DAY
"""With fewer observed days than two annual cycles, the climatology is reported as imprecise."""


@dataclass(frozen=True)
class TrainingPlan:
    """A validated training job, with every default resolved."""

    settings: Settings
    data_source: TrainingDataSource
    split: TrainingPeriods
    observations: ObservationDataset
    """The observations through the end of validation."""
    diagnostics: tuple[Diagnostic, ...]

    @property
    def task(self) -> ForecastTask:
        """The targets, covariates, time step and horizon."""
        return self.data_source.task

    def fit(
        self, device: str, on_progress: Callable[[float], None], executor: Executor
    ) -> ModelArtifact:
        """Train the model, calling `on_progress` with each completed fraction of the work."""
        validate_choice("device", device, DEVICES)
        observations = self.observations
        pipeline = fit_pipeline(
            replace(self.data_source, executor=executor),
            self.split.train_end,
            self.settings,
            device,
            on_progress,
        )
        diagnostics = (
            *self.diagnostics,
            *_check_seasonal_coverage(pipeline, observations),
            *_describe_guidance_fit(pipeline, self.data_source),
        )
        return ModelArtifact(
            self.settings,
            observations.read_options,
            self.split,
            observations.is_reanalysis,
            diagnostics,
            pipeline,
        )


def plan_training(
    observations: ObservationDataset, settings: Settings, guidance: GuidanceDataset | None = None
) -> TrainingPlan:
    """Resolve the defaults in `settings` from the data, and validate the result.

    No observation after the end of validation affects the model, or the selection of variables.
    """
    model_class = get_model_class(settings)
    _validate_options(settings, model_class.capabilities, has_guidance=guidance is not None)
    observations = resample_for_preset(observations, settings)
    defaults = model_class.get_default_settings(observations.step)
    settings = replace(
        settings.apply_defaults(defaults | settings.preset_config.default_settings),
        targets=resolve_variable_names(settings.targets, observations),
        inputs=resolve_variable_names(settings.inputs, observations),
    )
    split = choose_split(observations, settings, guidance)
    observations = observations.truncate(split.validation_end)
    cutoff = (
        split.validation_end if model_class.capabilities.trains_on_validation else split.train_end
    )
    site_indices = np.arange(len(observations.sites))
    value_counts = count_valid_values(observations, site_indices, slice(split.start, cutoff))
    task, diagnostics = select_forecast_task(observations, value_counts, cutoff, settings)
    logger.debug("Selected %s and %s", task, split)
    is_trainable = value_counts[list(task.targets)].max(axis=1) >= MIN_VALID_VALUES
    if not is_trainable.all():
        diagnostics.append(
            Diagnostic(
                "sites_excluded_from_training",
                sites=observations.sites[~is_trainable],
                min_value_count=MIN_VALID_VALUES,
            )
        )
    times = observations.time[observations.time >= split.start]
    data_source = build_data_source(observations, value_counts[is_trainable], task, times)
    if guidance:
        data_source = _add_training_guidance(data_source, guidance)
    settings = replace(
        settings,
        targets=task.targets,
        inputs=task.covariates,
        horizon=task.horizon,
        train_end=split.train_end.isoformat(),
        validation_end=split.validation_end.isoformat(),
    )
    schema_entries = {
        "custom_columns": [name for name in task.variables if name not in VARIABLES],
        "custom_guidance_columns": [
            name for name in (guidance.variables if guidance else ()) if name not in VARIABLES
        ],
        "guidance_accumulations": guidance.accumulations if guidance else {},
    }
    options = observations.read_options
    options = replace(options, inferred_schema=options.inferred_schema | schema_entries)
    observations = replace(observations, read_options=options)
    check_training_set_size(observations, data_source)
    model_class.validate_settings(data_source, settings)
    return TrainingPlan(settings, data_source, split, observations, tuple(diagnostics))


def _validate_options(
    settings: Settings, capabilities: ModelCapabilities, has_guidance: bool
) -> None:
    """Raise `InputError` for an option that the selected model would ignore."""
    selector = Option("preset" if settings.preset else "model_type")
    model_name = settings.preset or settings.model_type
    if has_guidance and not capabilities.accepts_guidance:
        raise InputError(
            f"The {model_name} model takes no guidance. Leave out ",
            selector,
            " or ",
            Option("guidance"),
            ".",
        )
    if not capabilities.has_networks:
        for field in fields(NetworkConfig):
            if field.name != "seed" and getattr(settings, field.name) is not None:
                raise InputError(
                    f"The {model_name} model has no network. Leave out ", Option(field.name), "."
                )


def _add_training_guidance(
    data_source: TrainingDataSource, guidance: GuidanceDataset
) -> TrainingDataSource:
    """Return `data_source` with the rows of `guidance` that cover its sites and times."""
    site_count, max_sites = len(data_source.site_names), len(data_source.sampled_site_indices)
    if max_sites < site_count:
        raise InputError(
            f"Guidance is learned site by site, and the grid has {site_count:,} cells. Keep at "
            f"most {max_sites} with ",
            Option("box"),
            " or ",
            Option("point"),
            ", or leave out ",
            Option("guidance"),
            ".",
        )
    table = guidance.forecasts
    is_in_period = table["time"].between(data_source.time[0], data_source.time[-1])
    is_at_site = table["site"].isin(data_source.site_names)
    return replace(data_source, guidance=guidance.select_rows(is_in_period & is_at_site))


def _describe_guidance_fit(
    pipeline: ForecastPipeline, data_source: TrainingDataSource
) -> list[Diagnostic]:
    """Report the leads, targets and sites for which the NWP post-processor was fitted."""
    postprocessor, task = pipeline.guidance_postprocessor, data_source.task
    if not postprocessor or data_source.guidance is None:
        return []
    valid_times, regressions = data_source.guidance.forecasts["time"], postprocessor.emos_models
    max_fitted_lead = max(regression.basis.lead_range[1] for regression in regressions.values())
    diagnostics = [
        Diagnostic(
            "guidance_training_period",
            max_lead=min(max_fitted_lead, task.horizon),
            first_time=valid_times.min(),
            last_time=valid_times.max(),
            step=task.step,
        )
    ]
    if unguided_targets := [name for name in task.targets if name not in regressions]:
        diagnostics.append(
            Diagnostic("insufficient_guidance_for_targets", variables=unguided_targets)
        )
    is_guided_site = np.any(list(postprocessor.fitted_site_masks.values()), 0)
    if not is_guided_site.all():
        unguided_sites = np.array(data_source.site_names)[~is_guided_site]
        diagnostics.append(Diagnostic("insufficient_guidance_at_sites", sites=unguided_sites))
    return diagnostics


def _check_seasonal_coverage(
    pipeline: ForecastPipeline, observations: ObservationDataset
) -> list[Diagnostic]:
    """Report targets without a fitted seasonal cycle, or else a series too short for a good one."""
    task, sites = pipeline.task, pipeline.site_names
    if pairs := list_nonseasonal_targets(pipeline.feature_pipeline, np.arange(len(sites)), sites):
        return [
            Diagnostic(
                "training_period_lacks_seasons",
                site_variable_pairs=pairs,
                training_cutoff=observations.time[-1],
                step=task.step,
            )
        ]
    observed_length = get_observed_times(observations, task.targets).normalize().nunique() * DAY
    if observed_length < MIN_RELIABLE_CLIMATOLOGY_LENGTH:
        return [Diagnostic("short_climatology_period", observed_length=observed_length)]
    return []
