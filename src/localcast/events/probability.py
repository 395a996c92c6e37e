"""Probabilities of events from marginal CDFs and scenarios, and their observed outcomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from localcast.core.array_utils import FloatArray, IntArray
from localcast.data.reporting_resolution import ReportingResolution
from localcast.events.expressions import Event, IntervalEndpoint, SamplePaths

BatchIndex = tuple[slice, IntArray]
"""An index along the site and issue axes."""
SampleBatch = tuple[BatchIndex, dict[str, FloatArray]]
"""An index, and each variable's scenarios (site, issue, lead, scenario) at that index."""


@dataclass(frozen=True)
class EventEvaluator:
    """Evaluates `events` for a chunk of sites. The last three fields are as in `SamplePaths`.

    Results have shape (site, issue, window), with the events' lead windows concatenated in order.
    """

    events: Sequence[Event]
    site_count: int
    issue_count: int
    normals: dict[str, FloatArray]
    annual_normal_range: dict[str, FloatArray]
    resolutions: dict[str, ReportingResolution]

    def compute_probabilities(
        self,
        iter_batches: Callable[[set[str]], Iterable[SampleBatch]],
        compute_cdf: Callable[[str, FloatArray | float], FloatArray],
    ) -> FloatArray:
        """Return exact probabilities where a marginal CDF gives them, else Monte Carlo estimates.

        `iter_batches(variables)` yields scenarios, and `compute_cdf(variable, value)` returns an
        array of shape (site, issue, lead).
        """
        probabilities = {
            event: np.empty(
                (self.site_count, self.issue_count, len(event.windows_by_label)), np.float32
            )
            for event in self.events
        }
        sampled_events = [event for event in self.events if event.needs_scenarios]
        if sampled_events:
            variables = set().union(*(event.variables for event in sampled_events))
            for index, values in iter_batches(variables):
                paths = self._build_rounded_paths(index, values, variables)
                for event in sampled_events:
                    probabilities[event][index] = event.compute_frequencies(paths)

        @cache
        def compute_probability_below(variable: str, endpoint: IntervalEndpoint) -> FloatArray:
            resolution = self.resolutions.get(variable)
            value = endpoint.compute_value(resolution)
            if resolution:
                value = resolution.find_rounding_boundary(value)[..., 0]
            return compute_cdf(variable, value)

        for event, probability in probabilities.items():
            if condition := event.marginal_condition:
                variable, (lower, upper) = condition.term.variable, condition.interval
                upper_cdf = compute_probability_below(variable, upper) if upper else 1
                lower_cdf = compute_probability_below(variable, lower) if lower else 0
                by_step = probability[..., : len(event.windows)]
                by_step[...] = condition.term.reduce_leads(np.clip(upper_cdf - lower_cdf, 0, 1))
                if event.has_union_window:
                    # Keep the sampled probability of the union within its Fréchet bounds.
                    probability[..., -1] = np.clip(
                        probability[..., -1], by_step.max(-1), by_step.sum(-1)
                    )
        return np.concatenate(list(probabilities.values()), -1)

    def compute_outcomes(self, values: dict[str, FloatArray]) -> FloatArray:
        """Return 0 or 1 for one path of `values` (site, issue, lead), or NaN where it has gaps."""
        single_path = {variable: array[..., None] for variable, array in values.items()}
        paths = SamplePaths(single_path, self.normals, self.annual_normal_range, self.resolutions)
        outcomes = [event.compute_outcomes(paths) for event in self.events]
        return np.concatenate(outcomes, -1, dtype=np.float32)

    def _build_rounded_paths(
        self, index: BatchIndex, values: dict[str, FloatArray], variables: set[str]
    ) -> SamplePaths:
        """Return a batch's paths, after rounding `variables` in `values` to their resolution."""
        resolutions = {name: entry.select(index) for name, entry in self.resolutions.items()}
        for name in variables & resolutions.keys():
            values[name] = resolutions[name].round_values(values[name])
        return SamplePaths(
            values,
            {name: normal[index] for name, normal in self.normals.items()},
            {name: extremes[index[0]] for name, extremes in self.annual_normal_range.items()},
            resolutions,
        )
