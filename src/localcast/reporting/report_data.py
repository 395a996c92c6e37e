"""The inputs of a report: the current forecast and the verification of past forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.events.expressions import Event
from localcast.features import calendar


@dataclass(frozen=True)
class VerificationData:
    """The verification of a backtest, or of the forecasts that were issued operationally."""

    forecasts: xr.Dataset
    """The scored forecasts with their observations, for all sites or a subset of them."""
    sums: xr.Dataset
    """See `ScoreAccumulator.sums`."""
    scores: pd.DataFrame
    verdict: Sequence[str]
    diagnostics: Sequence[Diagnostic]
    event_scores: pd.DataFrame | None = None
    reliability: pd.DataFrame | None = None
    """The reliability table of the events."""

    def get_displayed_lead(self, step: pd.Timedelta) -> int:
        """Return the lead of the time series plots: one day, or the horizon if that is shorter."""
        return min(calendar.count_steps(1, step), self.forecasts.indexes["lead"][-1])


@dataclass(frozen=True)
class ReportData:
    """The results of a run or an update that its report displays."""

    forecasts: xr.Dataset
    events: Sequence[Event]
    diagnostics: Sequence[Diagnostic]
    backtest: VerificationData | None
    full_record_forecasts: xr.Dataset | None = None
    """One site's forecasts over the entire record, for a preset whose source plots them."""
    live: VerificationData | None = None
    """The verification of the operational forecasts."""
    stored_backtest_summary: Sequence[str] = ()
    """Replaces `backtest` in an update: the stored verdict, followed by the backtest's notes."""
    attribution: Sequence[Diagnostic] = ()
    """The attribution that the providers of fetched data require."""
