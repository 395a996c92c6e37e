"""Tests of the model comparison."""

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr

import localcast
from localcast import InputError
from localcast.verification.model_comparison import ModelErrors

pytestmark = pytest.mark.usefixtures("short_training")
BASELINES = ["persistence", "climatology", "damped_persistence", "ridge"]


def compare_systems(**systems):
    """Return the comparison table for each system's squared errors, shape (seed, issue_time)."""
    squared_errors = np.concatenate(list(systems.values()))
    sums = {
        "squared_error": squared_errors,
        "absolute_error": np.sqrt(squared_errors),
        "cases": np.ones_like(squared_errors),
    }
    labels = [name for name, rows in systems.items() for _ in rows]
    arrays = {name: (("run", "issue_time"), values) for name, values in sums.items()}
    return (
        ModelErrors.from_error_sums(xr.Dataset(arrays, {"label": ("run", labels)}), block_length=7)
        .to_table()
        .set_index("system")
    )


def test_comparison_scores_are_mean_and_std_over_seeds():
    row = compare_systems(a=np.array([[1.0] * 3, [9.0] * 3])).loc["a"]
    assert (row.mse, row.rmse, row.mae, row.rmse_sd) == pytest.approx((5, 2, 2, np.sqrt(2)))


def test_significance_accounts_for_period_and_seed_variance():
    base_errors = np.random.default_rng(0).exponential(size=(1, 700))
    errors_with_outlier = base_errors + 30 * (np.arange(700) == 9)
    rows = compare_systems(
        best=base_errors * [[1], [1], [1]],
        consistently_worse=base_errors * [[1.03], [1.031], [1.032]],
        high_seed_variance=base_errors * [[0.95], [1.03], [1.12]],
        single_outlier=errors_with_outlier * [[1], [1], [1]],
    )
    assert list(rows.versus_best) == ["best", "worse", "within chance", "within chance"]
    assert (
        compare_systems(a=base_errors[:, :30], b=2 * base_errors[:, :30]).versus_best["b"]
        == "too few cases"
    )


def test_false_positive_rate_for_equal_systems_is_low():
    rng = np.random.default_rng(0)

    def simulate_errors(signal):
        noise = weather.generate_ar1_noise(rng, 350, 0.5)
        return (signal + 0.3 * noise) ** 2 * rng.normal(1, 0.02, (3, 1))

    signals = (weather.generate_ar1_noise(rng, 350, 0.5) for _ in range(100))
    tables = [
        compare_systems(a=simulate_errors(signal), b=simulate_errors(signal)) for signal in signals
    ]
    assert sum("worse" in set(table.versus_best) for table in tables) <= 9


def test_compare_matches_separate_training_runs(daily_observations):
    options = {"targets": "tmax,tmin", "validation_end": "2016-12-31", "horizon": 3}
    result = localcast.compare(daily_observations, cells="RNN,gru", seeds=2, seed=5, **options)
    table = result.to_pandas()
    assert list(table.system.unique()) == [
        "rnn siso",
        "rnn mimo",
        "gru siso",
        "gru mimo",
        *BASELINES,
    ]
    assert len(table) == 3 * 2 * 8
    rows = table.query("site == 'east' and variable == 'tmin'").set_index("system")
    separate_scores = [
        localcast.train(daily_observations, cell="gru", mode="mimo", seed=seed, **options)
        .backtest(daily_observations)
        .scores.query("site == 'east' and variable == 'tmin' and lead == 'all'")
        .set_index("system")
        for seed in (5, 6)
    ]
    for score in ("mae", "rmse", "mse"):
        values = pd.Series([scores[score]["model"] for scores in separate_scores])
        actual = rows.loc["gru mimo", [score, f"{score}_sd"]].tolist()
        assert actual == pytest.approx([values.mean(), values.std()], abs=5e-5)
        np.testing.assert_allclose(
            rows[score][BASELINES], separate_scores[0][score][BASELINES], atol=5e-5
        )
    assert rows.versus_best["persistence"] == "worse"
    assert (rows.train_seconds > 0).sum() == 4
    cell_ranking, mode_ranking, baseline_ranking = result.verdict[:3]
    assert all(text in cell_ranking for text in ("High", "RNN", "GRU", "chance"))
    assert all(text in mode_ranking for text in ("SISO", "MIMO"))
    assert "best baseline" in baseline_ranking


def test_compare_command_with_preset_writes_table_and_page(run_cli, tmp_path):
    name = "<script>alert(1)</script>"
    weather.make_daily_observations(400, sites=(name,)).to_csv("data.csv", index=False)
    status, stdout, _ = run_cli(
        "compare", "data.csv", "--preset", "himalaya", "--epochs", 1, "--seeds", 2
    )
    assert status == 0
    assert all(text in stdout for text in ("RNN SISO", "LSTM MIMO", "±", "Persistence", name))
    assert set(pd.read_csv("data/comparison.csv").cell.dropna()) == {"rnn", "lstm"}
    page = (tmp_path / "data" / "comparison.html").read_text("utf-8")
    assert (page.count('data-root-id="'), "<script>alert" in page) == (3, False)


def test_compare_presets_uses_preset_frequency_split_and_cases():
    result = localcast.compare(
        weather.make_hourly_observations(300), presets="default,univariate", seeds=1, epochs=1
    )
    table = result.to_pandas().query("site == 'all'")
    assert list(table.system) == ["univariate", "default", *BASELINES]
    assert list(table.cell[:2]) == ["relu-lstm", "lstm"]
    assert (set(table.variable), set(table.cases)) == ({"temp"}, {45})
    assert "temp, 1 step ahead" in repr(result)


def test_compare_merges_siso_and_mimo_for_single_variable():
    result = localcast.compare(
        weather.make_daily_observations(300)[["time", "tmax"]], cell="rnn", seeds=1
    )
    assert list(result.to_pandas().system.unique()) == ["rnn", *BASELINES]
    assert "the same model" in repr(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cells": "rnn,transformer"}, "not transformer"),
        ({"cells": "rnn", "cell": "gru"}, "both given"),
        ({"presets": "era5,univariate"}, "different time steps"),
        ({"seeds": 0}, "seeds.* must be"),
        ({"start": "2020-03-05"}, "before the end of validation"),
        ({"validation_end": "2030-01-01"}, "nothing later to test it on"),
    ],
)
def test_compare_rejects_invalid_options_before_training(options, message, monkeypatch):
    monkeypatch.delattr("localcast.training.plan.TrainingPlan.fit")
    with pytest.raises(InputError, match=message):
        localcast.compare(weather.make_hourly_observations(130), **options)
