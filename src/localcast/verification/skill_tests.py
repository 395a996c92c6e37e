"""Significance tests of the model's skill against reference forecasts, and drift detection."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from localcast.core.array_utils import BoolArray, FloatArray, fill_nan_with_zero, safe_divide
from localcast.core.diagnostics import Diagnostic
from localcast.core.variables import get_variable
from localcast.verification.significance import (
    MIN_BLOCK_COUNT,
    SIGNIFICANCE_LEVEL,
    compare_losses,
    compute_block_length,
    compute_issue_interval,
    select_discoveries,
)

logger = logging.getLogger(__name__)

SIMPLE_BASELINES = ["persistence", "climatology", "damped_persistence"]
BEST_SIMPLE_BASELINE = "best_simple"
"""The `reference` of the joint test against all of `SIMPLE_BASELINES`."""
DRIFT_LOSS_RATIO = 1.05
"""Drift is tested at every update, so a ratio of 1 would give too many false positives."""

TestedScore = Literal["rmse", "brier"]


@dataclass(frozen=True)
class SkillTest:
    """A one-sided Diebold-Mariano test of the model against one reference forecast."""

    variable: str
    lead: int | None
    """The lead in steps, or None for the loss summed over all leads."""
    reference: str
    """The name of a system, or `BEST_SIMPLE_BASELINE`."""
    score: TestedScore
    gain: float
    """The relative reduction of `score`: 1 - model / reference."""
    statistic: float
    """The skewness-corrected t statistic, which is positive if the model's loss is lower."""
    p_value: float
    """For the null hypothesis that the model is no better, before any multiplicity correction."""
    case_count: int
    """The number of issue times that were verified. Sites are pooled within each issue time."""
    is_better: bool
    """Whether the model is significantly better, after the correction for multiple leads."""
    is_worse: bool
    """Whether the model is significantly worse, after the correction for multiple tests."""


@dataclass(frozen=True)
class SkillAssessment:
    """The tests of several variables, with a diagnostic for each that could not be tested."""

    variables: tuple[str, ...]
    tests: tuple[SkillTest, ...]
    diagnostics: tuple[Diagnostic, ...]
    """Each has a `variable` parameter."""

    def select_tests(self, variable: str, reference: str) -> list[SkillTest]:
        """Return the tests of `variable` against `reference` by lead, with any pooled test last."""
        return [
            test for test in self.tests if (test.variable, test.reference) == (variable, reference)
        ]


class _TestArrays(NamedTuple):
    """The fields of several `SkillTest`s, each with shape (..., lead)."""

    gains: FloatArray
    statistics: FloatArray
    p_values: FloatArray
    is_better: BoolArray
    is_worse: BoolArray


def assess_skill(losses: xr.DataArray, step: timedelta) -> SkillAssessment:
    """Test the model against the simple baselines at each lead of `ScoreAccumulator.losses`."""
    variables = tuple(losses.indexes["variable"])
    tests: list[SkillTest] = []
    diagnostics = []
    for name in variables:
        variable_losses = losses.sel(variable=name).dropna("issue_time", how="all")
        issue_times = variable_losses.indexes["issue_time"]
        if not len(issue_times):
            diagnostics.append(Diagnostic("skill_target_unobserved", variable=name))
            continue
        block_length = compute_block_length(issue_times, losses.sizes["lead"] * step)
        logger.debug("Testing %s: %d cases, block length %d", name, len(issue_times), block_length)
        if len(issue_times) < MIN_BLOCK_COUNT * block_length:
            period = len(issue_times) * compute_issue_interval(issue_times, default=step)
            diagnostics.append(Diagnostic("skill_period_too_short", variable=name, period=period))
        else:
            tests += _iter_baseline_tests(name, variable_losses, block_length)
    return SkillAssessment(variables, tuple(tests), tuple(diagnostics))


def assess_guided_skill(guided_losses: xr.DataArray, step: timedelta) -> SkillAssessment:
    """Test the model against the raw guidance and its own unguided forecast, by lead and pooled.

    `guided_losses` is `ScoreAccumulator.guided_losses`. Leads without guidance are not tested.
    """
    variables = tuple(guided_losses.indexes["variable"])
    tests: list[SkillTest] = []
    diagnostics = []
    for name in variables:
        losses = guided_losses.sel(variable=name).dropna("issue_time", how="all")
        losses = losses.dropna("lead", how="all")
        issue_times = losses.indexes["issue_time"]
        block_length = compute_block_length(issue_times, max(losses.sizes["lead"], 1) * step)
        required_count = MIN_BLOCK_COUNT * block_length
        if len(issue_times) < required_count:
            diagnostics.append(
                Diagnostic(
                    "guided_skill_too_few_cases",
                    variable=name,
                    case_count=len(issue_times),
                    required_count=required_count,
                )
            )
        else:
            tests += _iter_guided_tests(name, losses, block_length)
    return SkillAssessment(variables, tuple(tests), tuple(diagnostics))


def detect_drift(losses: xr.DataArray, step: timedelta) -> list[str]:
    """Return the variables for which the model has fallen behind a simple baseline.

    The model's loss over all leads must significantly exceed `DRIFT_LOSS_RATIO` times a baseline's.
    """
    names = []
    for name in losses.indexes["variable"]:
        totals = losses.sel(variable=name).dropna("issue_time", how="all").sum("lead")
        issue_times = totals.indexes["issue_time"]
        block_length = compute_block_length(issue_times, losses.sizes["lead"] * step)
        if len(issue_times) >= MIN_BLOCK_COUNT * block_length:
            baseline_losses = totals.sel(system=SIMPLE_BASELINES).to_numpy().T
            model_losses = totals.sel(system=["model"]).to_numpy().T
            _, p_values = compare_losses(
                DRIFT_LOSS_RATIO * baseline_losses, model_losses, block_length
            )
            if (p_values < SIGNIFICANCE_LEVEL).any():
                names.append(name)
    return names


def _iter_baseline_tests(name: str, losses: xr.DataArray, block_length: int) -> Iterator[SkillTest]:
    """Yield the tests of one variable against each simple baseline, and against the best one."""
    losses = losses.transpose("issue_time", "system", "lead")
    baseline_losses = fill_nan_with_zero(losses.sel(system=SIMPLE_BASELINES).to_numpy())
    model_losses = fill_nan_with_zero(losses.sel(system=["model"]).to_numpy())
    results = _run_tests(name, model_losses, baseline_losses, block_length)
    by_reference = {
        reference: _TestArrays(*(values[row] for values in results))
        for row, reference in enumerate(SIMPLE_BASELINES)
    }
    # The best baseline is not known in advance, so this is an intersection-union test.
    by_reference[BEST_SIMPLE_BASELINE] = _TestArrays(
        results.gains.min(0),
        results.statistics.min(0),
        results.p_values.max(0),
        np.asarray(results.is_better.all(0)),
        np.asarray(results.is_worse.any(0)),
    )
    case_counts = _count_cases_by_lead(losses)
    for reference, arrays in by_reference.items():
        arrays = arrays._replace(is_better=_select_significant_leads(arrays.p_values))
        yield from _iter_lead_tests(name, reference, case_counts, arrays)


def _iter_guided_tests(name: str, losses: xr.DataArray, block_length: int) -> Iterator[SkillTest]:
    """Yield the tests of one variable over the guided cases, omitting references without losses."""
    losses = losses.transpose("system", "issue_time", "lead")
    model_losses = fill_nan_with_zero(losses.sel(system="model").to_numpy())
    for reference in ("guidance", "history"):
        reference_losses = fill_nan_with_zero(losses.sel(system=reference).to_numpy())
        if not reference_losses.any():
            continue
        by_lead = _run_tests(name, model_losses, reference_losses, block_length)
        yield from _iter_lead_tests(name, reference, _count_cases_by_lead(losses), by_lead)
        model_totals = model_losses.sum(1, keepdims=True)
        reference_totals = reference_losses.sum(1, keepdims=True)
        pooled = _run_tests(name, model_totals, reference_totals, block_length)
        yield from _iter_lead_tests(name, reference, [(None, len(model_totals))], pooled)


def _run_tests(
    name: str, model_losses: FloatArray, reference_losses: FloatArray, block_length: int
) -> _TestArrays:
    """Test losses of shape (issue_time, ...) in both directions, each as one family of tests."""
    statistics, p_values = compare_losses(model_losses, reference_losses, block_length)
    _, reverse_p_values = compare_losses(reference_losses, model_losses, block_length)
    return _TestArrays(
        _compute_gain(name, model_losses.sum(0, float), reference_losses.sum(0, float)),
        statistics,
        p_values,
        select_discoveries(p_values),
        select_discoveries(reverse_p_values),
    )


def _count_cases_by_lead(losses: xr.DataArray) -> list[tuple[int, int]]:
    case_counts = losses.sel(system="model").count("issue_time").to_numpy()
    return list(zip(losses.indexes["lead"].tolist(), case_counts.tolist(), strict=True))


def _iter_lead_tests(
    name: str, reference: str, case_counts: Sequence[tuple[int | None, int]], arrays: _TestArrays
) -> Iterator[SkillTest]:
    """Yield a test for each pair of a lead and its case count in `case_counts`."""
    for index, (lead, case_count) in enumerate(case_counts):
        yield SkillTest(
            variable=name,
            lead=lead,
            reference=reference,
            score=_get_tested_score(name),
            gain=float(arrays.gains[index]),
            statistic=float(arrays.statistics[index]),
            p_value=float(arrays.p_values[index]),
            case_count=case_count,
            is_better=bool(arrays.is_better[index]),
            is_worse=bool(arrays.is_worse[index]),
        )


def _select_significant_leads(p_values: FloatArray) -> BoolArray:
    """Return which leads are significant.

    Fixed-sequence testing up to the first failure needs no multiplicity correction. Later leads
    must pass the Benjamini-Hochberg procedure.
    """
    return np.logical_and.accumulate(p_values < SIGNIFICANCE_LEVEL) | select_discoveries(p_values)


def _get_tested_score(name: str) -> TestedScore:
    return "brier" if get_variable(name).kind == "rain" else "rmse"


def _compute_gain(name: str, loss: FloatArray, reference_loss: FloatArray) -> FloatArray:
    """Return the relative reduction of the RMSE, or of the Brier score for precipitation."""
    exponent = 1 if _get_tested_score(name) == "brier" else 0.5
    return 1 - safe_divide(loss, reference_loss, 1) ** exponent
