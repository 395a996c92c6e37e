"""The public `update` function, which runs the operational cycle."""

from functools import cached_property
from pathlib import Path
from typing import Unpack

import pandas as pd

from localcast.api.context import open_default_context
from localcast.api.data import DataInput, ReadKwargs, parse_data_argument, parse_read_options
from localcast.api.facade import Facade
from localcast.api.forecasts import Forecast
from localcast.core.diagnostics import Diagnostic
from localcast.events.catalog import RainClassOverrides
from localcast.inference.event_selection import EventExpressions
from localcast.io.time_arguments import TimeLike
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text.terminal import render_text_sections
from localcast.verification.skill_tests import SkillTest
from localcast.workflows.operations.update import UpdateRequest, run_update
from localcast.workflows.presentation.sections import build_update_sections, format_update_verdict
from localcast.workflows.read import PathName
from localcast.workflows.results import UpdateResult


class Update(Facade[UpdateResult]):
    """The result of `update`."""

    @cached_property
    def forecast(self) -> Forecast:
        """The last issued forecast, from this call or an earlier one."""
        return Forecast(self._wrapped.forecast)

    @property
    def scores(self) -> pd.DataFrame:
        """The scores of the archived forecasts whose valid times have been observed."""
        return self._wrapped.scores

    @property
    def verdict(self) -> tuple[str, ...]:
        """Sentences that summarize the skill of the archived forecasts."""
        return tuple(format_update_verdict(self._wrapped, PYTHON_STYLE))

    @property
    def skill_tests(self) -> tuple[SkillTest, ...]:
        """The significance tests behind `verdict`, by variable, reference and lead."""
        return self._wrapped.skill_tests

    @property
    def drifted(self) -> tuple[str, ...]:
        """The variables for which a baseline has recently beaten the model."""
        return self._wrapped.monitoring.drifted_variables

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what was ingested, issued and retrained."""
        return format_diagnostics(self._wrapped.diagnostics, PYTHON_STYLE)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`notes` as codes with parameters, then those of the verification."""
        return self._wrapped.list_diagnostics()

    @property
    def folder(self) -> Path:
        """The run directory."""
        return self._wrapped.directory

    def __repr__(self) -> str:
        return render_text_sections(build_update_sections(self._wrapped, PYTHON_STYLE))


def update(
    folder: PathName,
    data: DataInput | None = None,
    *,
    guidance: DataInput | None = None,
    at: TimeLike | None = None,
    events: EventExpressions = None,
    rain_classes: RainClassOverrides = None,
    retrain: bool = False,
    retrain_on_drift: bool = False,
    imperial: bool = False,
    **read_options: Unpack[ReadKwargs],
) -> Update:
    """Ingest new observations into a run directory, issue a forecast, and score earlier ones.

    Without `data`, the observations come from the run's files or provider. Omitted options also
    default to the run's.
    """
    request = UpdateRequest(
        Path(folder),
        data=parse_data_argument(data),
        read_overrides=parse_read_options(read_options),
        guidance=parse_data_argument(guidance),
        at=at,
        events=events,
        rain_classes=rain_classes,
        retrain=retrain,
        retrain_on_drift=retrain_on_drift,
        imperial=imperial,
    )
    with open_default_context() as context:
        return Update(run_update(request, context))
