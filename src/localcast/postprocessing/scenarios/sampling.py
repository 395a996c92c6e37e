"""Sampling of scenarios from marginal distributions and an empirical copula."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray, split_into_chunks
from localcast.core.variables import AIR_TEMPERATURES
from localcast.events.probability import BatchIndex, SampleBatch
from localcast.postprocessing.constraints import enforce_temperature_order, get_guided_masks
from localcast.postprocessing.scenarios.copula import EmpiricalCopula
from localcast.stats.distributions import FallbackDistribution, ForecastsByTarget

EVENT_SCENARIO_COUNT = 400
"""The number of scenarios from which the probability of a joint event is estimated."""
MAX_BATCH_VALUES = 300_000
"""The maximum number of sampled values per target in one batch."""


@dataclass(frozen=True)
class CopulaSampler:
    """Samples scenarios for a chunk of sites and a set of issue times."""

    copula: EmpiricalCopula | None
    guided_copula: EmpiricalCopula | None
    """The copula of the `GuidancePostprocessor`. It replaces `copula` for the system "model"."""
    sites: IntArray
    coordinates: FloatArray
    issue_times: pd.DatetimeIndex
    is_available: dict[str, BoolArray]
    """By target, shape (site,). Scenarios are NaN where it is False."""

    def sample_scenarios(self, forecasts: ForecastsByTarget, scenario_count: int) -> FloatArray:
        """Return the model's scenarios, with shape (target, site, issue, lead, scenario)."""
        forecast_shape = next(iter(forecasts.values())).mean.shape
        scenarios = np.empty((len(forecasts), *forecast_shape, scenario_count), np.float32)
        for index, values in self.iter_batches("model", forecasts, scenario_count, set(forecasts)):
            scenarios[:, *index] = list(values.values())
        return scenarios

    def iter_batches(
        self, system: str, forecasts: ForecastsByTarget, scenario_count: int, targets: set[str]
    ) -> Iterator[SampleBatch]:
        """Yield scenarios of `targets`, in batches of sites and issue times."""
        if targets & set(AIR_TEMPERATURES):
            # The ordering constraint couples all air temperatures.
            targets = targets | set(AIR_TEMPERATURES)
        guided_masks = get_guided_masks(forecasts)
        for month in self.issue_times.month.unique():
            issue_indices = np.flatnonzero(self.issue_times.month == month)
            unguided_levels, guided_levels = self._sample_levels(system, month, scenario_count)
            values_per_issue = unguided_levels[0, 0].size
            for index in _iter_batch_indices(len(self.sites), issue_indices, values_per_issue):
                site_slice, values = index[0], {}
                for target_index, (target, forecast) in enumerate(forecasts.items()):
                    if target not in targets:
                        continue
                    marginal, level_index = forecast.select(index), (site_slice, target_index)
                    values[target] = (
                        marginal.sample(unguided_levels[level_index], guided_levels[level_index])
                        if isinstance(marginal, FallbackDistribution)
                        else marginal.sample(unguided_levels[level_index])
                    )
                    values[target][~self.is_available[target][site_slice]] = np.nan
                batch_masks = {name: mask[index][..., None] for name, mask in guided_masks.items()}
                enforce_temperature_order(values, batch_masks)
                yield index, values

    def _sample_levels(
        self, system: str, month: int, scenario_count: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return the quantile levels for the unguided forecasts, and those for the guided ones.

        A scenario takes both from the same date, so that leads, variables and sites with guidance
        stay dependent on those without.
        """
        assert self.copula
        arguments = self.sites, self.coordinates, month, scenario_count
        if system == "model" and self.guided_copula:
            return (
                self.guided_copula.sample_quantile_levels("history", *arguments),
                self.guided_copula.sample_quantile_levels("model", *arguments),
            )
        quantile_levels = self.copula.sample_quantile_levels(system, *arguments)
        return quantile_levels, quantile_levels


def _iter_batch_indices(
    site_count: int, issue_indices: IntArray, values_per_issue: int
) -> Iterator[BatchIndex]:
    """Yield few sites with many issues, because a site's levels are transformed once per batch."""
    for batch_issues in split_into_chunks(issue_indices, MAX_BATCH_VALUES / values_per_issue):
        sites_per_batch = max(MAX_BATCH_VALUES // (values_per_issue * len(batch_issues)), 1)
        for start in range(0, site_count, sites_per_batch):
            yield slice(start, start + sites_per_batch), batch_issues
