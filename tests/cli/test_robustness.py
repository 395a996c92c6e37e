"""Corrupt model files, interrupts, write failures, JSON output and minimal environments."""

import copy
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import weather
from paths import STORED_MODELS_DIRECTORY

import localcast

INVALID_VALUES = [None, -1, 0, 3, 10**9, 1e300, "", "x", "P0DT0H0M0S", [], {}, [[]], True]
CLI_COMMAND = [sys.executable, "-m", "localcast"]
TIMEOUT_SECONDS = 120
# Runs the CLI, and creates the file "training_started" at the first forward pass of a network.
# A background job inherits SIG_IGN for SIGINT from its shell, so the default handler is restored.
INTERRUPTIBLE_CLI_SCRIPT = """
import pathlib, signal, torch
signal.signal(signal.SIGINT, signal.default_int_handler)
marker = pathlib.Path("training_started")
torch.nn.modules.module.register_module_forward_hook(lambda *_: marker.touch())
import localcast.__main__
"""


def iter_json_entries(value):
    """Yield the (container, key) pair of every entry in a nested JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from iter_json_entries(value[key])


@pytest.mark.parametrize(
    "name", ["format-4/guided", "format-2/himalaya", "format-2/grid", "format-7/hourly"]
)
def test_edited_model_forecasts_or_raises_corrupt_model_error(name, tmp_path):
    directory = shutil.copytree(STORED_MODELS_DIRECTORY / name / "model", tmp_path / "m")
    model_path, rng = directory / "model.json", random.Random(0)
    original = model_path.read_text("utf-8")
    # Control: re-serializing without an edit must not be what causes a rejection.
    model_path.write_text(json.dumps(json.loads(original)), "utf-8")
    data = localcast.load(directory).read(STORED_MODELS_DIRECTORY / name / "observations.csv")
    edit_count, rejected_count, forecast_count = int(os.environ.get("LOCALCAST_EDITS", 40)), 0, 0
    for _ in range(edit_count):
        content = json.loads(original)
        container, key = rng.choice(list(iter_json_entries(content)))
        source_container, source_key = rng.choice(list(iter_json_entries(content)))
        value = rng.choice([*INVALID_VALUES, *[source_container[source_key]] * 5])
        container[key] = copy.deepcopy(value)
        model_path.write_text(json.dumps(content), "utf-8")
        try:
            model = localcast.load(directory)
        except localcast.InputError as error:
            assert str(directory) in str(error)
            assert not isinstance(error.__cause__, MemoryError | RecursionError)
            rejected_count += 1
            continue
        # An edit can give a valid model of other sites or variables, which rejects this data.
        with suppress(localcast.InputError):
            forecast = model.forecast(data)
            assert "forecast from" in f"{model}{forecast}"
            assert np.isfinite(forecast.to_pandas()[weather.FORECAST_COLUMNS]).all(axis=None)
            forecast_count += 1
    assert rejected_count > edit_count / 2
    assert forecast_count >= 0.75 * (edit_count - rejected_count) > 0


def test_oversized_architecture_is_rejected_before_allocation(tmp_path):
    directory = shutil.copytree(
        STORED_MODELS_DIRECTORY / "format-3" / "daily" / "model", tmp_path / "m"
    )
    content = json.loads((directory / "model.json").read_bytes())
    content["forecaster"]["parts"][0]["predictor"]["ensemble"]["architecture"]["width"] = 10**6
    (directory / "model.json").write_text(json.dumps(content), "utf-8")
    with pytest.raises(localcast.InputError, match="width is 1000000, which its weights do not"):
        localcast.load(directory)


def wait_for_file(path, process):
    """Wait until `path` exists. Fail if `process` exits first, or after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not path.exists():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline, f"{path} was not created in {TIMEOUT_SECONDS} s"
        time.sleep(0.05)


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_sigint_exits_130_and_preserves_existing_model(model, daily_observations, tmp_path):
    model.save(tmp_path / "m")
    before = (tmp_path / "m" / "model.json").read_bytes()
    daily_observations.to_csv(tmp_path / "data.csv", index=False)
    arguments = ["train", "data.csv", "--out", "m", "--epochs", "1000"]
    argv = [sys.executable, "-c", INTERRUPTIBLE_CLI_SCRIPT, *arguments]
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as child:
        try:
            wait_for_file(tmp_path / "training_started", child)
            child.send_signal(signal.SIGINT)
            stderr = child.communicate(timeout=TIMEOUT_SECONDS)[1]
        finally:
            child.kill()
    assert stderr == "Interrupted. No existing output file was left partly written.\n"
    assert (child.returncode, (tmp_path / "m" / "model.json").read_bytes()) == (130, before)


@pytest.mark.skipif(os.name == "nt", reason="needs resource limits")
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "nc", "zarr"])
def test_partial_write_preserves_existing_file(run_cli, daily_observations, suffix):
    import resource

    daily_observations.to_csv("data.csv", index=False)
    daily_observations[:50].to_csv("few.csv", index=False)
    assert run_cli("inspect", "few.csv", "--out", f"out.{suffix}")[0] == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        status = run_cli("inspect", "data.csv", "--out", f"out.{suffix}")[0]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status.startswith("Error: ")
    assert status.endswith(". No existing output file was left partly written.")
    assert len(localcast.read(f"out.{suffix}").time) == 50


def test_json_option_prints_one_object_for_every_command(run_cli, short_training):
    weather.make_daily_observations(300, sites=("=a\x1b[2J",)).to_csv("data.csv", index=False)

    def run_json_command(*arguments):
        status, stdout, _ = run_cli(*arguments, "--json")
        assert status == 0 and stdout.count("\n") == 1
        output = json.loads(stdout, parse_constant=pytest.fail)
        assert {tuple(item) for item in output["diagnostics"]} == {("code", "parameters")}
        assert ("skill_tests" in output) == (arguments[0] in ("backtest", "run", "update"))
        return output

    assert run_json_command("inspect", "data.csv")["variables"] == ["tmax", "tmin", "precip"]
    assert (
        run_json_command("train", "data.csv", "--out", "m", "--horizon", 2)["settings"]["horizon"]
        == 2
    )
    rows = run_json_command("forecast", "m", "data.csv", "--out", "f.csv")["forecast"]
    assert [row["q90"] for row in rows] == list(pd.read_csv("f.csv").q90)
    assert (rows[0]["time"], rows[0]["wet_probability"]) == ("2015-10-28T00:00:00", None)
    assert run_json_command("backtest", "m", "data.csv")["scores"][0]["system"] == "model"
    assert {"folder", "forecast", "verdict", "event_scores"} < run_json_command(
        "run", "data.csv", "--out", "r"
    ).keys()
    assert run_json_command("update", "r")["drifted"] == []
    comparison = run_json_command(
        "compare", "data.csv", "--cells", "rnn,gru", "--modes", "mimo", "--seeds", 1
    )
    assert {"rnn", "gru"} < {row["cell"] for row in comparison["comparison"]}
    assert "\x1b" not in run_cli("update", "r")[1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs the POSIX C locale")
def test_run_and_update_succeed_without_utf8_locale_home_or_stdout(tmp_path):
    weather.make_daily_observations(150).drop(columns="site").to_csv(
        tmp_path / "Zürich 東京.csv", index=False
    )
    environment = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "HOME": "/nonexistent",
    }
    for arguments in (["run", "Zürich 東京.csv", "--ensemble", "1"], ["update", "Zürich 東京"]):
        argv = ["sh", "-c", '"$@" >&-', "sh", *CLI_COMMAND, *arguments]
        process = subprocess.run(
            argv, cwd=tmp_path, env=os.environ | environment, stderr=subprocess.PIPE
        )
        assert (process.returncode, process.stderr) == (0, b"")
    assert len(localcast.archive(tmp_path / "Zürich 東京").issues) == 1
