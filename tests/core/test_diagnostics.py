"""Diagnostics as values, and the errors that carry them."""

import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pytest

from localcast import Diagnostic, InputError
from localcast.core.errors import DiagnosticError
from localcast.reporting.messages.errors import render_diagnostic_errors
from localcast.reporting.messages.renderer import format_diagnostic
from localcast.reporting.messages.style import PYTHON_STYLE, MessageStyle

ISSUE_TIME, HOUR = pd.Timestamp("2024-01-01 12:00"), pd.Timedelta("1h")


def test_diagnostic_is_an_immutable_value():
    diagnostic = Diagnostic("example", sites=("a", "b"), count=np.int64(2), mean=np.nan)
    equal_diagnostic = Diagnostic("example", mean=None, count=2, sites=["a", "b"])
    assert len({diagnostic, equal_diagnostic, Diagnostic("example", count=3)}) == 2
    diagnostic.parameters["sites"].append("c")
    assert diagnostic.parameters == {"sites": ["a", "b"], "count": 2, "mean": None}
    assert not isinstance(diagnostic, str)
    with pytest.raises(FrozenInstanceError):
        diagnostic.code = "other"


def test_diagnostic_round_trips_through_json_and_pickle():
    diagnostic = Diagnostic("forecast_issued", issue_time=ISSUE_TIME, step=HOUR)
    content = json.loads(json.dumps(diagnostic.to_dict()))
    assert content["parameters"] == {"issue_time": "2024-01-01T12:00:00", "step": 3600}
    assert Diagnostic.from_dict(content) == pickle.loads(pickle.dumps(diagnostic)) == diagnostic


def test_style_sets_the_time_zone():
    diagnostic = Diagnostic("forecast_issued", issue_time=ISSUE_TIME, step=HOUR)
    assert "12:00 UTC" in format_diagnostic(diagnostic, PYTHON_STYLE)
    assert "17:30" in format_diagnostic(diagnostic, MessageStyle("cli", "Asia/Kolkata"))


def test_nested_diagnostic_is_rendered_in_its_parent():
    reason = Diagnostic("series_empty")
    parent = Diagnostic(
        "target_unusable", variable="tmax", reason=reason, cutoff=ISSUE_TIME, step=HOUR
    )
    assert parent.parameters["reason"] == reason.to_dict()
    assert format_diagnostic(parent, PYTHON_STYLE).endswith(" It has no values.")


def test_diagnostic_error_is_rendered_for_each_interface():
    diagnostic = Diagnostic("backtest_skips_times_of_day")
    with pytest.raises(InputError) as error_info, render_diagnostic_errors():
        raise DiagnosticError("Prefix. ", diagnostic)
    for error in (error_info.value, pickle.loads(pickle.dumps(error_info.value))):
        assert error.diagnostics == (diagnostic,)
        assert str(error).startswith("Prefix. With this `every`, forecasts")
        assert error.format("cli").startswith("Prefix. With this --every, forecasts")
