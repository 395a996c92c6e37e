"""Inference for one chunk of sites: from observation arrays to a forecast dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from localcast.calibration.unobserved_seasons import SeasonalUncertainty
from localcast.calibration.valid_time_climatology import ValidTimeClimatology
from localcast.core.array_utils import DatetimeArray, FloatArray, IntArray
from localcast.core.variables import get_variable, get_wet_threshold
from localcast.data.reporting_resolution import ReportingResolution
from localcast.events.expressions import Event
from localcast.events.probability import EventEvaluator
from localcast.features.calendar import DAYS_PER_YEAR, count_steps, to_epoch_days
from localcast.features.diurnal_coverage import compute_step_of_day
from localcast.features.encoding import encode_variables
from localcast.features.pipeline import FeaturePipeline
from localcast.features.rolling import forward_fill_with_age
from localcast.inference.marginals import compute_marginals, get_source_system
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.request import (
    EVENT_DIMS,
    FORECAST_DIMS,
    DatasetVariables,
    InferenceRequest,
)
from localcast.models.inputs import ModelInputs
from localcast.postprocessing.constraints import compute_constrained_cdf, get_guided_masks
from localcast.postprocessing.guidance.asof_index import GuidanceIndex
from localcast.postprocessing.scenarios.sampling import EVENT_SCENARIO_COUNT, CopulaSampler
from localcast.stats.distributions import ForecastsBySystem, inflate_scale


@dataclass(frozen=True)
class SiteChunk:
    """A chunk of sites with all the data that their forecasts need."""

    sites: IntArray
    site_names: list[str]
    coordinates: FloatArray
    inputs: FloatArray
    """Shape (site, time, variable): causally checked values of `sites`, then of their neighbors."""
    observed: FloatArray | None
    """Shape (site, time, target): the verifying observations, from the first issue time on."""
    guidance_index: GuidanceIndex | None
    """Covers the same sites as `inputs`."""


class ChunkForecaster:
    """Forecasts one chunk. Issue indices refer to `time`, which spans the context and leads."""

    def __init__(
        self,
        pipeline: ForecastPipeline,
        feature_pipeline: FeaturePipeline,
        request: InferenceRequest,
        time: pd.DatetimeIndex,
        chunk: SiteChunk,
    ) -> None:
        self.pipeline = pipeline
        self.feature_pipeline = feature_pipeline
        self.request = request
        self.time = time
        self.chunk = chunk
        self.task = task = pipeline.task
        required_sites = feature_pipeline.get_required_sites(chunk.sites)
        self.normals = feature_pipeline.climatology.select_sites(required_sites).evaluate(
            time, task.step
        )
        self.encoded_values = encode_variables(chunk.inputs, task.variables, task.step)
        self.filled_targets, self.target_ages = forward_fill_with_age(
            chunk.inputs[: len(chunk.sites), :, : len(task.targets)]
        )
        self.is_available = feature_pipeline.has_climatology(chunk.sites)

    def build_dataset(self) -> xr.Dataset:
        """Return the dataset that `generate_forecasts` describes."""
        task, request, chunk, time = self.task, self.request, self.chunk, self.time.to_numpy()
        issue_indices = self.time.get_indexer(request.issue_times)
        # Forecasts whose contexts do not overlap can have their last steps withheld in one pass.
        pass_ids = (
            issue_indices % (self.pipeline.context_length + request.delay_steps + 1)
            if request.delay_steps
            else np.zeros_like(issue_indices)
        )
        variables, *other_passes = (
            self._run_pass(issue_indices[pass_ids == pass_id]) for pass_id in np.unique(pass_ids)
        )
        if other_passes:
            issue_order = np.argsort(np.argsort(pass_ids, kind="stable"))
            for name, (dims, first_array) in variables.items():
                arrays = [first_array, *(result[name][1] for result in other_passes)]
                axis = dims.index("issue_time")
                variables[name] = dims, np.concatenate(arrays, axis).take(issue_order, axis)
        coords = {
            "system": list(request.systems),
            "variable": list(task.targets),
            "site": chunk.site_names,
            "lat": ("site", chunk.coordinates[:, 0], {"units": "degrees_north"}),
            "lon": ("site", chunk.coordinates[:, 1], {"units": "degrees_east"}),
            "is_unseen_site": ("site", chunk.sites >= self.feature_pipeline.training_site_count),
            "is_available": (("variable", "site"), self.is_available),
            "issue_time": time[issue_indices],
            "lead": task.leads,
            "quantile_level": np.array(request.quantile_levels, float),
            "time": (("issue_time", "lead"), time[issue_indices[:, None] + task.leads]),
        }
        return xr.Dataset(variables, coords | _build_event_coords(request.events))

    def _run_pass(self, issue_indices: IntArray) -> DatasetVariables:
        """Return all requested variables for `issue_indices`."""
        task, request = self.task, self.request
        climatology = ValidTimeClimatology.from_normals(
            self.feature_pipeline, self.chunk.sites, self.normals, issue_indices
        )
        last_values, last_times = self._find_last_observations(issue_indices)
        forecasts = self._predict(issue_indices, climatology)
        forecasts = self._inflate_unobserved_hours(forecasts, issue_indices)
        forecasts = self._inflate_unobserved_seasons(
            forecasts, issue_indices, last_values, last_times
        )
        variables = compute_marginals(forecasts, last_values, self.is_available, request, task)
        if self.pipeline.guidance_postprocessor and "model" in forecasts:
            guided_masks = get_guided_masks(forecasts["model"])
            all_unguided = np.zeros(variables["mean"][1].shape[2:], bool)
            masks = [guided_masks.get(target, all_unguided) for target in forecasts["model"]]
            variables["is_guided"] = FORECAST_DIMS[1:], np.stack(masks)
        variables["last_observation_time"] = ("site", "issue_time", "variable"), last_times
        if self.chunk.observed is not None:
            valid_indices = issue_indices[:, None] + task.leads - self.pipeline.context_length
            observed = np.moveaxis(self.chunk.observed[:, valid_indices], -1, 0)
            observed = np.where(self.is_available[..., None, None], observed, np.nan)
            variables["observed"] = FORECAST_DIMS[1:], observed
        if request.scenario_count:
            sampler = self._create_sampler(issue_indices)
            scenarios = sampler.sample_scenarios(forecasts["model"], request.scenario_count)
            variables["scenarios"] = (*FORECAST_DIMS[1:], "scenario"), scenarios
        if request.events:
            variables |= self._evaluate_events(issue_indices, forecasts, climatology, variables)
        return variables

    def _predict(
        self, issue_indices: IntArray, climatology: ValidTimeClimatology
    ) -> ForecastsBySystem:
        """Build the features, with the delayed steps withheld, and run the pipeline on them."""
        pipeline, chunk = self.pipeline, self.chunk
        context = slice(issue_indices[0] - pipeline.context_length, issue_indices[-1] + 1)
        context_indices = issue_indices - context.start
        values = self.encoded_values[:, context].copy()
        withheld_indices = context_indices[:, None] - np.arange(self.request.delay_steps)
        values[:, np.maximum(withheld_indices, 0).ravel()] = np.nan
        normals = self.normals[0][:, context], self.normals[1][:, context]
        features = self.feature_pipeline.compute_features(
            chunk.sites,
            values,
            normals,
            self.time[context],
            chunk.coordinates,
            pipeline.warmup_steps,
        )
        feature_indices, guidance_features = context_indices - pipeline.warmup_steps, None
        if pipeline.guidance_postprocessor and chunk.guidance_index:
            guidance_features = pipeline.guidance_postprocessor.build_features(
                chunk.guidance_index,
                self.feature_pipeline,
                chunk.sites,
                values,
                features,
                feature_indices,
            )
        systems = {get_source_system(system) for system in self.request.systems}
        inputs = ModelInputs(features, feature_indices, climatology)
        return pipeline.predict(systems, inputs, guidance_features)

    def _inflate_unobserved_hours(
        self, forecasts: ForecastsBySystem, issue_indices: IntArray
    ) -> ForecastsBySystem:
        """Inflate the scale at the hours of the day that a site has never observed."""
        task, climatology = self.task, self.feature_pipeline.climatology
        site_std = climatology.unobserved_hour_std[self.chunk.sites]
        hourly_std = site_std[:, task.first_target_channels]
        if not hourly_std.any():
            return forecasts
        step_of_day = compute_step_of_day(self.time, task.step)[issue_indices[:, None] + task.leads]
        std_by_target = self._split_by_target(hourly_std.swapaxes(0, 1))
        return {
            system: {
                target: inflate_scale(forecast, std_by_target[target][:, step_of_day])
                if std_by_target[target].any()
                else forecast
                for target, forecast in by_target.items()
            }
            for system, by_target in forecasts.items()
        }

    def _inflate_unobserved_seasons(
        self,
        forecasts: ForecastsBySystem,
        issue_indices: IntArray,
        last_values: FloatArray,
        last_times: DatetimeArray,
    ) -> ForecastsBySystem:
        """Apply `SeasonalUncertainty`. The last two arguments have shape (site, issue, target)."""
        task = self.task
        delay_steps = self.request.delay_steps
        epoch_days = to_epoch_days(self.time)
        climatology = self.feature_pipeline.climatology.select_sites(self.chunk.sites)
        inflated = {system: dict(by_target) for system, by_target in forecasts.items()}
        for target_index, target in enumerate(task.targets):
            channel = task.first_target_channels[target_index]
            # A seasonal climatology interpolates across the few months that it can lack.
            has_seasonal_cycle = climatology.has_seasonal_cycle[:, channel, None]
            is_covered = climatology.coverage[:, channel] | has_seasonal_cycle
            if is_covered.all() or get_variable(target).kind == "direction":
                continue
            autocorrelation = self.feature_pipeline.autocorrelation[:, channel]
            ages = self.target_ages[..., target_index]
            cutoff_indices = np.maximum(issue_indices - delay_steps, 0)
            lags = ages[:, cutoff_indices, None] + delay_steps + task.leads
            uncertainty = SeasonalUncertainty.estimate(
                target,
                is_covered,
                np.sqrt(climatology.variance_weights[:, channel, 0]),
                epoch_days[issue_indices[:, None] + task.leads],
                epoch_days[issue_indices],
                (last_times[..., target_index] - np.datetime64(0, "s")) / np.timedelta64(1, "D"),
                autocorrelation[np.minimum(lags, len(autocorrelation) - 1)],
                max(self.feature_pipeline.config.season_tracking_window_days),
            )
            record_mean = climatology.mean_weights[:, channel, :1].astype(np.float32)
            anomaly = last_values[..., target_index] - record_mean
            for system, by_target in inflated.items():
                system_uncertainty = uncertainty
                if system == "model" and not self.pipeline.capabilities.uses_climatology:
                    system_uncertainty = uncertainty.add_extrapolation_error(anomaly)
                by_target[target] = system_uncertainty.apply(by_target[target], task.step)
        return inflated

    def _find_last_observations(self, issue_indices: IntArray) -> tuple[FloatArray, DatetimeArray]:
        """Return the last observations in the context and their times, (site, issue, target)."""
        cutoff_indices = np.maximum(issue_indices - self.request.delay_steps, 0)
        ages = self.target_ages[:, cutoff_indices] + (issue_indices - cutoff_indices)[:, None]
        context_days = self.feature_pipeline.config.context_days
        is_in_context = ages <= count_steps(context_days, self.task.step)
        last_times = self.time.to_numpy()[np.where(is_in_context, issue_indices[:, None] - ages, 0)]
        return (
            np.where(is_in_context, self.filled_targets[:, cutoff_indices], np.nan),
            np.where(is_in_context, last_times, np.datetime64("NaT", "s")),
        )

    def _create_sampler(self, issue_indices: IntArray) -> CopulaSampler:
        postprocessor, guided_copula = self.pipeline.guidance_postprocessor, None
        if postprocessor and self.chunk.guidance_index:
            guided_copula = postprocessor.get_usable_copula()
        return CopulaSampler(
            self.pipeline.copula,
            guided_copula,
            self.chunk.sites,
            self.chunk.coordinates,
            self.time[issue_indices],
            self._split_by_target(self.is_available),
        )

    def _evaluate_events(
        self,
        issue_indices: IntArray,
        forecasts: ForecastsBySystem,
        climatology: ValidTimeClimatology,
        marginals: DatasetVariables,
    ) -> DatasetVariables:
        """Return the events' probabilities, and their outcomes if `marginals` has observations."""
        request, sampler = self.request, self._create_sampler(issue_indices)
        normals = np.moveaxis(climatology.mean[..., self.task.first_target_channels, None], -2, 0)
        terms = (term for event in request.events for term in event.expression.iter_terms())
        needs_annual_range = any(term.measure.endswith("normal") for term in terms)
        evaluator = EventEvaluator(
            request.events,
            len(self.chunk.sites),
            len(issue_indices),
            self._split_by_target(normals),
            self._annual_normal_range if needs_annual_range else {},
            self._detect_resolutions(issue_indices),
        )
        probabilities = [
            evaluator.compute_outcomes(self._split_by_target(mean))
            if system == "persistence"
            else evaluator.compute_probabilities(
                partial(sampler.iter_batches, system, forecasts[system], EVENT_SCENARIO_COUNT),
                partial(compute_constrained_cdf, forecasts[system], sampler.is_available),
            )
            for system, mean in zip(
                request.systems[: request.event_system_count], marginals["mean"][1], strict=False
            )
        ]
        skipped_count = len(request.systems) - len(probabilities)
        probabilities += [np.full_like(probabilities[0], np.nan)] * skipped_count
        nan_offset = self._mark_undefined_events()
        variables: DatasetVariables = {
            "event_probability": (EVENT_DIMS, np.stack(probabilities) + nan_offset)
        }
        if "observed" in marginals:
            outcomes = evaluator.compute_outcomes(self._split_by_target(marginals["observed"][1]))
            variables["event_outcome"] = EVENT_DIMS[1:], outcomes + nan_offset
        return variables

    def _mark_undefined_events(self) -> FloatArray:
        """Return (site, 1, window): 0 where an event is defined at a site, and NaN elsewhere.

        A value needs a forecast. An anomaly or a normal needs a seasonal climatology.
        """
        has_forecast = self._split_by_target(self.is_available)
        has_seasonal_cycle = self._split_by_target(
            self.feature_pipeline.has_seasonal_cycle(self.chunk.sites)
        )
        is_defined = []
        for event in self.request.events:
            term_masks = [
                (has_forecast if term.measure == "value" else has_seasonal_cycle)[term.variable]
                for term in event.expression.iter_terms()
            ]
            is_defined += [np.all(term_masks, 0)] * len(event.windows_by_label)
        return np.where(np.transpose(is_defined), 0, np.nan).astype(np.float32)[:, None]

    def _detect_resolutions(self, issue_indices: IntArray) -> dict[str, ReportingResolution]:
        """Return the resolutions of the events' variables, using only each forecast's context."""
        task, delay_steps, resolutions = self.task, self.request.delay_steps, {}
        cutoff_indices = issue_indices - delay_steps
        window = self.pipeline.context_length - delay_steps
        for name in {name for event in self.request.events for name in event.variables}:
            values = self.chunk.inputs[: len(self.chunk.sites), :, task.targets.index(name)]
            resolution = ReportingResolution.detect(
                values, cutoff_indices, window, get_variable(name), get_wet_threshold(task.step)
            )
            if resolution:
                resolutions[name] = resolution
        return resolutions

    def _split_by_target(self, array: np.ndarray) -> dict[str, Any]:
        return dict(zip(self.task.targets, array, strict=True))

    @cached_property
    def _annual_normal_range(self) -> dict[str, FloatArray]:
        """See `SamplePaths`. The range is that of the last training year, for every issue time."""
        step, climatology = self.task.step, self.feature_pipeline.climatology
        end_time = pd.Timestamp(0) + pd.Timedelta(days=int(climatology.trend_origin_day[0]))
        time = pd.date_range(end=end_time, periods=count_steps(DAYS_PER_YEAR, step), freq=step)
        channel_means, _ = climatology.select_sites(self.chunk.sites).evaluate(time, step)
        mean = channel_means[..., self.task.first_target_channels]
        extremes = np.stack([mean.min(1), mean.max(1)], -1)
        return self._split_by_target(extremes.swapaxes(0, 1)[:, :, None, :, None])


def _build_event_coords(events: Sequence[Event]) -> DatasetVariables:
    """Return the coordinates along the dimension `lead_window`, or none if there is no event."""
    rows = [
        (event.name, event.kind, label, window.first, window.last)
        for event in events
        for label, window in event.windows_by_label.items()
    ]
    names = ("event", "event_kind", "lead_window_label", "first_lead", "last_lead")
    columns = zip(*rows, strict=True)
    return {
        name: (("lead_window",), list(column)) for name, column in zip(names, columns, strict=False)
    }
