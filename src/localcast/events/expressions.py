"""The expression tree of an event, and its evaluation on sample paths."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray
from localcast.core.formatting import ANY_LEAD_LABEL
from localcast.core.variables import THRESHOLD_TOLERANCE
from localcast.data.reporting_resolution import ReportingResolution

REDUCTIONS: dict[str, Callable[..., FloatArray]] = {
    "sum": np.sum,
    "min": np.min,
    "max": np.max,
    "mean": np.mean,
}
Measure = Literal["value", "anomaly", "highest_normal", "lowest_normal"]
EventKind = Literal["requested", "standard", "rain_class"]
"""A standard event is one of `STANDARD_EVENT_NAMES`. Archives store these values."""


class LeadWindow(NamedTuple):
    """A closed interval of leads, which are counted from 1."""

    first: int
    last: int

    @property
    def label(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"


@dataclass(frozen=True)
class SamplePaths:
    """Scenarios or observations. Arrays, by variable, broadcast to (site, issue, lead, path)."""

    values: dict[str, FloatArray]
    normals: dict[str, FloatArray]
    annual_normal_range: dict[str, FloatArray]
    """Shape (site, 1, 2, 1): the annual minimum and maximum of the climatological mean."""
    resolutions: dict[str, ReportingResolution] = field(default_factory=dict)
    """Only for variables that are reported in discrete steps."""


class IntervalEndpoint(NamedTuple):
    """A value just above `bound` if `direction` is 1, or just below it if `direction` is -1."""

    bound: float
    direction: int

    def compute_value(self, resolution: ReportingResolution | None) -> FloatArray | float:
        """Return a value that no reading equals, so that `<` and `<=` give the same result."""
        bound = resolution.snap_bound(self.bound, self.direction) if resolution else self.bound
        return bound + self.direction * THRESHOLD_TOLERANCE


@dataclass(frozen=True)
class Term:
    """The operand of a comparison: one variable, reduced to one number per lead window."""

    variable: str
    reduction: str
    windows: tuple[LeadWindow, ...]
    measure: Measure = "value"

    def evaluate(self, paths: SamplePaths) -> FloatArray:
        """Return the term's values, with shape (site, issue, window, path)."""
        if self.measure in ("lowest_normal", "highest_normal"):
            extreme_index = int(self.measure == "highest_normal")
            return paths.annual_normal_range[self.variable][:, :, [extreme_index]]
        values = paths.values[self.variable]
        if self.measure == "anomaly":
            values = values - paths.normals[self.variable]
        return self.reduce_leads(values)

    @property
    def is_stepwise(self) -> bool:
        """Whether every window is a single lead."""
        return all(first == last for first, last in self.windows)

    def reduce_leads(self, values: FloatArray) -> FloatArray:
        """Reduce `values` (site, issue, lead, ...) to shape (site, issue, window, ...)."""
        if self.is_stepwise:
            return values[:, :, self.windows[0].first - 1 : self.windows[-1].last]
        by_window = [values[:, :, first - 1 : last] for first, last in self.windows]
        return np.stack([REDUCTIONS[self.reduction](array, 2) for array in by_window], 2)


@dataclass(frozen=True)
class Condition:
    """A comparison of `term` with `bounds`: pairs of an operator (<, <=, >, >=) and a number."""

    term: Term
    bounds: tuple[tuple[str, float], ...]

    @property
    def interval(self) -> tuple[IntervalEndpoint | None, IntervalEndpoint | None]:
        """The lower and the upper endpoint. None stands for an unbounded side."""
        endpoints = [
            (symbol, IntervalEndpoint(bound, 1 if symbol in (">", "<=") else -1))
            for symbol, bound in self.bounds
        ]
        return (
            max((endpoint for symbol, endpoint in endpoints if symbol[0] == ">"), default=None),
            min((endpoint for symbol, endpoint in endpoints if symbol[0] == "<"), default=None),
        )

    def evaluate(self, paths: SamplePaths) -> BoolArray:
        """Return where the condition is true, with shape (site, issue, window, path)."""
        term = self.term
        is_reading = term.measure == "value" and (
            term.is_stepwise or term.reduction in ("min", "max")
        )
        resolution = paths.resolutions.get(term.variable) if is_reading else None
        values = term.evaluate(paths)
        masks = (
            compare(values, endpoint.compute_value(resolution))
            for compare, endpoint in zip((operator.gt, operator.lt), self.interval, strict=True)
            if endpoint
        )
        return reduce(operator.and_, masks)

    def iter_terms(self) -> Iterator[Term]:
        yield self.term


@dataclass(frozen=True)
class BooleanOperation:
    """The conjunction or disjunction of expressions."""

    operator: Literal["and", "or"]
    operands: tuple["Condition | BooleanOperation", ...]

    def evaluate(self, paths: SamplePaths) -> BoolArray:
        """Return where the expression is true, with shape (site, issue, window, path)."""
        combine = operator.and_ if self.operator == "and" else operator.or_
        return reduce(combine, (operand.evaluate(paths) for operand in self.operands))

    def iter_terms(self) -> Iterator[Term]:
        for operand in self.operands:
            yield from operand.iter_terms()


BooleanExpression = Condition | BooleanOperation


@dataclass(frozen=True)
class Event:
    """A Boolean expression that is evaluated on each of its lead windows."""

    name: str
    expression: BooleanExpression
    windows: tuple[LeadWindow, ...]
    kind: EventKind = "requested"
    description: str = ""
    """The description of a catalog event or a rain class, for display only."""

    @property
    def has_union_window(self) -> bool:
        """Whether the event has an additional window for "in at least one of its windows"."""
        return len(self.windows) > 1 and self.kind != "rain_class"

    @property
    def windows_by_label(self) -> dict[str, LeadWindow]:
        """All windows that get a probability, by label: "2", "1 to 3" or "any"."""
        by_label = {window.label: window for window in self.windows}
        if self.has_union_window:
            by_label[ANY_LEAD_LABEL] = LeadWindow(self.windows[0].first, self.windows[-1].last)
        return by_label

    @property
    def variables(self) -> set[str]:
        return {term.variable for term in self.expression.iter_terms()}

    @property
    def marginal_condition(self) -> Condition | None:
        """The expression, if the marginal CDF of one variable at one lead gives its probability."""
        root = self.expression
        if isinstance(root, Condition) and root.term.measure == "value" and root.term.is_stepwise:
            return root
        return None

    @property
    def needs_scenarios(self) -> bool:
        return self.has_union_window or self.marginal_condition is None

    def compute_frequencies(self, paths: SamplePaths) -> FloatArray:
        """Return the fraction of paths on which the event occurs, as (site, issue, window)."""
        occurs = self.expression.evaluate(paths)
        masks = [occurs, occurs.any(2, keepdims=True)] if self.has_union_window else [occurs]
        counts = [mask.view(np.uint8).sum(-1, np.uint16) for mask in masks]
        return np.concatenate(counts, 2) / np.float32(occurs.shape[-1])

    def compute_outcomes(self, paths: SamplePaths) -> FloatArray:
        """Return 0 or 1 (site, issue, window) for one path, or NaN where an operand is missing."""
        missing_masks = (np.isnan(term.evaluate(paths)) for term in self.expression.iter_terms())
        is_missing = reduce(operator.or_, missing_masks)[..., 0]
        if self.has_union_window:
            is_missing = np.concatenate([is_missing, is_missing.any(2, keepdims=True)], 2)
        return np.where(is_missing, np.nan, self.compute_frequencies(paths))
