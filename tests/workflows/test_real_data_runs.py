"""End-to-end runs on real station records."""

import json
import subprocess
import sys

import pytest
from weather import get_pooled_scores

import localcast


@pytest.mark.parametrize("name", ["stations/USW00014819.dly", "kashmir/Srinagar.csv"])
def test_run_with_defaults_beats_baselines(shared_directory, tmp_path, name):
    result = localcast.run(shared_directory / "data" / name, tmp_path)
    scores = get_pooled_scores(result.backtest, "tmax", 1)
    assert scores.rmse["model"] < scores.rmse[["persistence", "climatology"]].min()
    assert scores.coverage80["model"] == pytest.approx(0.8, abs=0.06)


def test_benchmark_scorer_accepts_backtest(shared_directory, tmp_path):
    directory = shared_directory / "benchmark"
    task = json.loads((directory / "tasks" / "tasks.json").read_text())["delhi_daily"]
    data = localcast.read(directory / "tasks" / "delhi_daily.parquet")
    options = {key: task[key] for key in ("targets", "horizon", "train_end", "validation_end")}
    backtest = localcast.train(data, **options).backtest(data, start=task["validation_end"])
    backtest.save(tmp_path / "backtest.parquet")
    argv = [sys.executable, directory / "score.py", "delhi_daily", tmp_path / "backtest.parquet"]
    stdout = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    assert "> yours" in stdout
