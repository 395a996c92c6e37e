"""The members of the public objects, their diagnostics, and what they import."""

import json
import pickle
import shutil
import subprocess
import sys

import pytest
import weather
from paths import ARCHIVES_DIRECTORY

import localcast
from localcast.api.facade import unwrap_facade

TORCH_FREE_SCRIPT = """
import sys, localcast, localcast.cli.main
assert "pandas" not in sys.modules
observations = localcast.read("data.csv")
observations.summary(), observations.account(), repr(observations), observations._repr_html_()
localcast.inspect("data.csv", "clean.csv")
observations.plot().save("chart.html")
localcast.fetch, localcast.Fetched
assert len(localcast.archive("run").forecasts)
localcast.cli.main.app(["inspect", "data.csv", "--json"], standalone_mode=False)
assert "torch" not in sys.modules
"""


def test_reading_plotting_and_archives_do_not_import_torch(tmp_path):
    weather.make_daily_observations(100).to_csv(tmp_path / "data.csv", index=False)
    shutil.copytree(ARCHIVES_DIRECTORY / "format-1", tmp_path / "run")
    argv = [sys.executable, "-c", TORCH_FREE_SCRIPT]
    process = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stderr


def test_every_public_name_resolves():
    assert {"Diagnostic", "LocalcastError", "ComputationError", "ResourceError"} < {*dir(localcast)}
    assert all(getattr(localcast, name).__name__ == name for name in localcast.__all__)


def test_observations_have_only_the_documented_members(daily_observations):
    observations = localcast.read(daily_observations)
    assert {name for name in dir(observations) if not name.startswith("_")} == {
        *("sites", "time", "variables", "places", "step", "timezone", "reanalysis", "paths"),
        *("reported", "known", "checked", "select", "coarsened", "to_pandas", "to_xarray"),
        *("summary", "account", "diagnostics", "plot"),
    }
    first_site = observations.select([0])
    assert isinstance(first_site, localcast.Observations)
    assert pickle.loads(pickle.dumps(first_site)).to_pandas().equals(first_site.to_pandas())


def test_notes_name_keywords_in_python_and_flags_in_the_cli(model, daily_observations, run_cli):
    backtest = model.backtest(daily_observations, start="2017-12-01", every=30)
    index = [item.code for item in backtest.diagnostics].index("in_sample_forecasts_not_scored")
    assert backtest.diagnostics[index].parameters["issue_count"] == 1
    assert {type(text) for text in backtest.notes + backtest.verdict} == {str}
    assert backtest.notes[index].endswith("an earlier `validation_end`.")
    model.save("model")
    daily_observations.to_csv("data.csv", index=False)
    arguments = "backtest", "model", "data.csv", "--start", "2017-12-01", "--every", 30
    assert "an earlier --validation-end." in run_cli(*arguments)[1]
    output = json.loads(run_cli(*arguments, "--json")[1])
    assert output["notes"][index].endswith("an earlier --validation-end.")
    assert output["diagnostics"][index] == backtest.diagnostics[index].to_dict()


def test_skill_tests_are_the_numbers_behind_the_verdict(backtest):
    (test,) = (
        test
        for test in backtest.skill_tests
        if (test.variable, test.reference, test.lead) == ("tmax", "climatology", 1)
    )
    rows = backtest.scores.query("site == 'all' and variable == 'tmax' and lead == 1")
    rmse = rows.set_index("system").rmse
    assert test.gain == pytest.approx(1 - rmse["model"] / rmse["climatology"], abs=1e-3)
    assert test.is_better and f"the normal's by {test.gain:.0%} at day 1" in backtest.verdict[0]


def test_backtest_verifies_events_at_once_only_if_they_are_named(model, daily_observations):
    plain = model.backtest(daily_observations, every=30)
    assert len(plain.scores) and plain.verdict and len(plain.to_pandas())
    assert unwrap_facade(plain).event_verification is None
    plain.verify_events()
    assert unwrap_facade(plain).event_verification.score_table is plain.event_scores
    with_events = model.backtest(daily_observations, every=30, events="frost")
    assert "frost" in {*unwrap_facade(with_events).event_verification.score_table.event}


def test_diagnostic_error_is_english_in_python_and_in_the_cli(model, run_cli):
    distant_site = weather.make_daily_observations(sites=("far",)).assign(lat=-30.0)
    with pytest.raises(localcast.InputError, match="km from the nearest") as error_info:
        model.forecast(distant_site)
    assert [item.code for item in error_info.value.diagnostics] == ["site_too_distant"]
    model.save("model")
    distant_site.to_csv("far.csv", index=False)
    status, _, stderr = run_cli("forecast", "model", "far.csv")
    assert (status, stderr) == (2, f"Error: {error_info.value.format('cli')}\n")
