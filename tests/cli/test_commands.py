"""End-to-end tests of the command-line interface."""

import io
import re
import subprocess
import sys

import pandas as pd
import pytest
import weather

import localcast


@pytest.fixture
def saved_inputs(model, daily_observations, tmp_path):
    model.save(tmp_path / "model")
    daily_observations.to_csv(tmp_path / "data.csv", index=False)


def test_demo_writes_outputs_and_no_stderr_when_piped(tmp_path):
    process = subprocess.run(
        [sys.executable, "-m", "localcast", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (0, "")
    for text in (
        "Seattle",
        "test 2015-01-01 to 2015-12-31",
        "Fri 1 Jan",
        "The data ends on 2015-12-31",
        "The high beats",
    ):
        assert text in process.stdout
    names = {path.name for path in (tmp_path / "localcast-demo").glob("[!.]*")}
    tables = {"forecast.csv", "backtest.parquet", "scores.csv", "events.csv", "event_scores.csv"}
    assert names == {"model", "job", "report.html", *tables}


@pytest.mark.parametrize(
    ("arguments", "forbidden_module"), [(["--help"], "pandas"), (["inspect", "data.csv"], "torch")]
)
def test_lightweight_commands_skip_heavy_imports(
    saved_inputs, tmp_path, arguments, forbidden_module
):
    argv = [sys.executable, "-X", "importtime", "-m", "localcast", *arguments]
    process = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not re.search(rf"\| +{forbidden_module}\b", process.stderr)


def test_training_shows_progress_on_tty(short_training, monkeypatch):
    class FakeTerminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", FakeTerminal())
    localcast.train(weather.make_daily_observations(200))
    assert "Training" in sys.stderr.getvalue()


def test_forecast_and_backtest_reuse_stored_read_options(run_cli, short_training, tmp_path):
    record = weather.make_daily_observations(500)
    nonstandard = pd.DataFrame({"time": record.time, "probe 7": record.tmax * 1.8 + 32})
    nonstandard.to_csv(tmp_path / "odd.csv", index=False)
    read_arguments = ["--column", "probe 7=tmax", "--unit", "tmax=degF"]
    assert run_cli("train", "odd.csv", "--out", "model", "--horizon", 3, *read_arguments)[0] == 0
    status, stdout, _ = run_cli(
        "forecast", "model", "odd.csv", "--out", "next.csv", "--quantiles", "5,95"
    )
    forecast = pd.read_csv(tmp_path / "next.csv")
    assert (status, list(forecast.lead)) == (0, [1, 2, 3])
    assert forecast.q5[0] < record.tmax.iloc[-1] < forecast.q95[0]
    assert f"{forecast['mean'][0]:.1f}" in stdout
    assert (
        f" {forecast['mean'][0] * 1.8 + 32:.0f} "
        in run_cli("forecast", "model", "odd.csv", "--imperial")[1]
    )
    status, stdout, _ = run_cli(
        "backtest", "model", "odd.csv", "--every", 5, "--out", "past.parquet"
    )
    assert (status, "Persistence" in stdout) == (0, True)
    assert pd.read_parquet(tmp_path / "past.parquet").issue_time.nunique() == 15


def test_run_is_repeatable_and_preserves_user_files(run_cli, short_training, tmp_path):
    weather.make_hourly_observations(40).to_csv(tmp_path / "mast.csv", index=False)
    assert run_cli("run", "mast.csv", "--timezone", "Asia/Tokyo")[0] == 0
    (tmp_path / "mast" / "notes.txt").write_text("mine")
    status, stdout, _ = run_cli("run", "mast.csv", "--timezone", "Asia/Tokyo")
    assert (status, (tmp_path / "mast" / "notes.txt").read_text()) == (0, "mine")
    assert "Fri 10 Apr 00:00" in stdout
    assert pd.read_csv(tmp_path / "mast" / "forecast.csv").time[0] == "2020-04-09 15:00:00"
    (tmp_path / "mast" / "report.html").write_text("edited")
    assert run_cli("run", "mast.csv")[0] == 2
    assert (tmp_path / "mast" / "report.html").read_text() == "edited"


def test_report_is_self_contained_and_escapes_site_names(short_training, tmp_path):
    name = "<script>alert(1)</script>[bold]"
    result = localcast.run(weather.make_daily_observations(400, sites=(name, "b")), tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>alert" not in html
    assert "&lt;script&gt;alert(1)" in html
    assert name in repr(result)
    assert "<script>" not in (tmp_path / "model" / "README.md").read_text("utf-8")
    markup = re.sub(r"(?s)(<script[^>]*>).*?</script>", r"\1", html)
    assert not re.search(r'(src|href)="(?!data:|#)', markup)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.csv", "absent.csv"),
        ("forecast nowhere data.csv", "not a localcast model"),
        ("forecast model data.csv --out next.txt", "must end in one of .csv"),
        ("forecast model data.csv --out data.csv", "would replace the input"),
        ("inspect data.csv --out data.csv", "would replace the input"),
        ("train data.csv --out .", "would replace the input"),
        ("forecast model data.csv --out data.csv/next.csv", "not a writable directory"),
        ("forecast model data.csv --at yesterday", "--at must be a time"),
        ("forecast model data.csv --at 1999-01-01", "before the first observation"),
        ("forecast model data.csv --quantiles 5,100", "between 0 and 100"),
        ("forecast model data.csv --quantiles low", "such as 5,95"),
        ("forecast model data.csv --scenarios 0", "--scenarios must be"),
        ("forecast model data.csv --scenarios 99999999999", "--scenarios must be"),
        ("forecast model data.csv --event fog", "Or name one: frost"),
        ("forecast model data.csv --rain-classes light=20", "rise from very_light on"),
        ("forecast model data.csv --chances a.nc", "must end in one of .csv, .xlsx, .parquet."),
        ("backtest model data.csv --chances a.csv --out ./a.csv", "Two outputs are both"),
        ("run data.csv --event humidity>90", "not humidity"),
        ("backtest model data.csv --start 2030-01-01", "must lie within the data"),
        ("backtest model data.csv --every 0", "--every must be"),
        ("backtest model data.csv --delay -1", "--delay must be"),
        ("inspect data.csv --unit degF", "such as tmax=degF"),
        ("run data.csv --validation-end 2030-01-01", "nothing later to test it on"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_2(
    run_cli, short_training, saved_inputs, arguments, message
):
    status, _, error = run_cli(*arguments.split())
    assert status == 2
    assert message in error
    assert error.count("\n") == 1
