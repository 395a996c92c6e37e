"""Network options of the residual RNN, set from Python, the command line and a TOML file."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import weather
from weather import FORECAST_COLUMNS

import localcast
from localcast import InputError
from localcast.api.facade import unwrap_facade
from localcast.core.config import Settings
from localcast.core.errors import ComputationError
from localcast.storage import settings_file

pytestmark = pytest.mark.usefixtures("short_training")
OBSERVATIONS = weather.make_daily_observations(500)


@cache
def compute_default_losses():
    return get_ensemble(localcast.train(OBSERVATIONS)).losses


def get_ensemble(model):
    return unwrap_facade(model).pipeline.models[0].predictor.ensemble


@pytest.mark.parametrize(
    "option",
    [
        *({"cell": cell} for cell in ("rnn", "gru", "cnn-lstm", "relu-lstm")),
        {"mode": "siso"},
        {"window": 40},
        {"layers": 2},
        {"width": 8},
        {"dropout": 0.3},
        {"epochs": 3},
        {"batch_size": 16},
        {"learning_rate": 0.01},
        {"ensemble": 1},
        {"ensemble": 6},
        {"early_stopping": 1},
    ],
    ids=str,
)
def test_network_option_changes_training_and_is_saved(option, tmp_path):
    model = localcast.train(OBSERVATIONS, **option)
    assert not np.array_equal(get_ensemble(model).losses, compute_default_losses())
    model.save(tmp_path / "model")
    loaded = localcast.load(tmp_path / "model")
    assert option.items() <= vars(loaded.settings).items()
    retrained = localcast.train(OBSERVATIONS, config=tmp_path / "model" / "settings.toml")
    live_forecast = retrained.forecast(OBSERVATIONS[:-10]).to_pandas()
    table = loaded.backtest(OBSERVATIONS).to_pandas()
    np.testing.assert_allclose(
        table[table.issue_time == live_forecast.issue_time[0]][FORECAST_COLUMNS],
        live_forecast[FORECAST_COLUMNS],
        atol=2e-3,
    )


def test_epochs_determine_update_count():
    model = localcast.train(
        OBSERVATIONS, epochs=5, batch_size=4, validation_end=OBSERVATIONS.time[400]
    )
    # A member trains on three quarters of 400 issue times, and a sequence makes 10 forecasts.
    assert get_ensemble(model).losses.shape == (4, 5 * np.ceil(300 / 40))


def test_early_stopping_ends_training_before_epoch_limit():
    losses = get_ensemble(localcast.train(OBSERVATIONS, epochs=400, early_stopping=3)).losses
    assert 3 < losses.shape[1] < 400


def test_siso_forecast_is_independent_of_other_variables():
    original = OBSERVATIONS.assign(humidity=50 + OBSERVATIONS.precip.clip(0, 30))
    perturbed = original.assign(tmin=original.tmin - np.random.default_rng(0).uniform(0, 2, 500))

    def forecast_tmax(observations, mode):
        model = localcast.train(observations, mode=mode)
        assert model.settings.inputs == (() if mode == "siso" else ("humidity",))
        return (
            model.forecast(observations).to_pandas().query("variable == 'tmax'")[FORECAST_COLUMNS]
        )

    pd.testing.assert_frame_equal(forecast_tmax(original, "siso"), forecast_tmax(perturbed, "siso"))
    assert not forecast_tmax(original, "mimo").equals(forecast_tmax(perturbed, "mimo"))


def test_siso_supports_site_with_missing_variable(daily_observations):
    incomplete = daily_observations.assign(
        precip=daily_observations.precip.where(daily_observations.site == "west")
    )
    table = localcast.train(incomplete, mode="siso").forecast(incomplete).to_pandas()
    assert set(table.query("variable == 'precip'").site) == {"west"}
    assert np.isfinite(table[FORECAST_COLUMNS]).all(axis=None)


def test_backtest_is_independent_of_inference_batch_size(
    model, daily_observations, backtest, monkeypatch
):
    monkeypatch.setattr("localcast.models.residual_rnn.predictor.MAX_STATES_PER_BATCH", 7000)
    np.testing.assert_allclose(
        model.backtest(daily_observations).to_pandas()[FORECAST_COLUMNS],
        backtest.to_pandas()[FORECAST_COLUMNS],
        atol=2e-3,
    )


def test_options_override_config_file_which_overrides_preset(run_cli, tmp_path):
    OBSERVATIONS.to_csv("data.csv", index=False)
    config_text = """
        preset = "Himalaya"
        cell = "GRU"
        Batch-Size = 32
        width = 9
        epochs = 1
        train_end = 2015-12-31
        targets = ["tmax"]
    """
    (tmp_path / "net.toml").write_text(config_text, "utf-8-sig", newline="\r\n")
    assert (
        run_cli("train", "data.csv", "--out", "model", "--config", "net.toml", "--width", 5)[0] == 0
    )
    settings = localcast.load("model").settings
    assert (settings.cell, settings.batch_size, settings.width, settings.window) == (
        "gru",
        32,
        5,
        30,
    )
    assert settings.train_end.startswith("2015-12-31")


@pytest.mark.parametrize(
    ("config_text", "message"),
    [
        ("widht = 3", "unknown key widht. Did you mean width"),
        ("[network]\nwidth = 3", r"unknown section \[network\]"),
        ("cell = gru", "cannot be read.*line 1"),
        ('width = "64"', r"width\W+must be a whole number.*the text '64'"),
        ("layers = true", r"layers\W+must be"),
        ("dropout = nan", r"dropout\W+must be a number"),
        ("targets = 3", r"targets\W+takes names"),
        ("batch_size = 3\nbatch-size = 4", "twice"),
        ("window = 1000\nwidth = 1000", "the limit is 20,000,000"),
        ("ensemble = 32\nwidth = 1024\nlayers = 8", "weights, and the limit"),
    ],
)
def test_invalid_config_file_is_rejected(tmp_path, config_text, message):
    (tmp_path / "net.toml").write_text(config_text)
    with pytest.raises(InputError, match=message):
        localcast.train(OBSERVATIONS, config=tmp_path / "net.toml")


def test_unknown_keyword_argument_raises_type_error():
    with pytest.raises(TypeError, match="widht"):
        localcast.train(OBSERVATIONS, widht=3)


def test_settings_file_round_trips_special_characters(tmp_path):
    names = ('say "a\\b"', "Niederschlagshöhe ☔ 🌧", "tab\tand\x7f\nline")
    settings = Settings(
        targets=names, learning_rate=1e-5, width=np.int64(3), dropout=np.float32(0.5)
    )
    (tmp_path / "s.toml").write_text(settings_file.format_settings_file(settings), "utf-8")
    actual = settings_file.read_settings_file(tmp_path / "s.toml")
    assert Settings(**actual | {"targets": tuple(actual["targets"])}) == settings


def test_divergence_raises_computation_error():
    with pytest.raises(ComputationError, match=r"diverged.*`learning_rate`"):
        localcast.train(
            OBSERVATIONS,
            preset="univariate",
            targets="tmax",
            window=200,
            learning_rate=1,
            horizon=1,
        )
