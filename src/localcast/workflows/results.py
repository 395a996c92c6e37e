"""The results of `run` and `update`, which both the workflows and `presentation` import."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.verification.skill_tests import SkillTest
from localcast.workflows.backtesting.backtest import (
    BacktestResult,
    list_skill_diagnostics,
    list_skill_tests,
)
from localcast.workflows.fetch import FetchResult
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.operations.monitoring import OperationalScores


@dataclass(frozen=True, eq=False)
class RunResult:
    """A forecast and a backtest of one model, and the `directory` that they were written to."""

    forecast: ForecastResult
    backtest: BacktestResult
    fetched: FetchResult | None
    directory: Path
    imperial: bool

    def list_diagnostics(self) -> tuple[Diagnostic, ...]:
        """Return the distinct diagnostics of the forecast and then of the backtest."""
        return tuple(dict.fromkeys((*self.forecast.diagnostics, *self.backtest.list_diagnostics())))


@dataclass(frozen=True, eq=False)
class UpdateResult:
    """The last issued forecast, and the verification of the archived ones."""

    forecast: ForecastResult
    monitoring: OperationalScores
    scores: pd.DataFrame
    diagnostics: tuple[Diagnostic, ...]
    """What was ingested, issued and retrained."""
    drift_diagnostics: tuple[Diagnostic, ...]
    directory: Path
    imperial: bool

    @property
    def skill_tests(self) -> tuple[SkillTest, ...]:
        """The tests against the simple baselines, then those over the guided cases."""
        return list_skill_tests(self.monitoring.skill, self.monitoring.guided_skill)

    def list_diagnostics(self) -> tuple[Diagnostic, ...]:
        """Return `diagnostics`, followed by those of the verification."""
        monitoring = self.monitoring
        return (
            *self.diagnostics,
            *monitoring.diagnostics,
            *self.drift_diagnostics,
            *list_skill_diagnostics(monitoring.skill, monitoring.guided_skill),
        )
