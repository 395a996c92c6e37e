"""A model stores the constants that give its weights their meaning, and forecasts with them."""

import json
import shutil
from dataclasses import fields

import pandas as pd
import pytest
import weather
from paths import STORED_MODELS_DIRECTORY

import localcast
from localcast.api.facade import unwrap_facade
from localcast.calibration.hurdle import HurdleConfig
from localcast.features.config import ClimatologyConfig, FeatureConfig
from localcast.models.residual_rnn.config import ResidualScalingConfig
from localcast.models.ridge.config import RidgeConfig
from localcast.postprocessing.guidance.config import (
    GuidanceDesignConfig,
    GuidanceFeatureConfig,
    LeadTimeBasisConfig,
)

CONFIG_CLASSES = (
    ClimatologyConfig,
    FeatureConfig,
    HurdleConfig,
    RidgeConfig,
    ResidualScalingConfig,
    GuidanceFeatureConfig,
    GuidanceDesignConfig,
    LeadTimeBasisConfig,
)
CHANGED_CONSTANTS = {
    "localcast.stats.quantiles.MAX_KNOT": 2.8,
    "localcast.stats.quantiles.KNOT_COUNT": 15,
    "localcast.postprocessing.guidance.emos.PRECIPITATION_PRIOR_WEIGHT": 0.8,
    "localcast.postprocessing.scenarios.copula.QUANTIZATION_SCALE": 20.0,
}
OBSERVATIONS = weather.make_daily_observations(800, ("west", "east", "unseen"))
TRAINING_OBSERVATIONS = OBSERVATIONS[OBSERVATIONS.site != "unseen"]
GUIDANCE = weather.make_guidance(TRAINING_OBSERVATIONS)


def scale_value(value):
    """Return 70% of a number or of each number in a tuple. Integers stay positive integers."""
    if isinstance(value, tuple):
        return tuple(map(scale_value, value))
    return max(round(0.7 * value), 1) if isinstance(value, int) else 0.7 * value


def change_all_defaults(monkeypatch):
    """Simulate a release in which every stored constant but the layouts has another default."""
    for config_class in CONFIG_CLASSES:
        initializer = config_class.__init__
        monkeypatch.setattr(initializer, "__defaults__", scale_value(initializer.__defaults__))
    for name, value in CHANGED_CONSTANTS.items():
        monkeypatch.setattr(name, value)


def train_model(guidance=GUIDANCE):
    options = {"horizon": 4, "epochs": 1, "ensemble": 1}
    return localcast.train(TRAINING_OBSERVATIONS, guidance=guidance, **options)


def compute_outputs(model):
    """Return a forecast and its scenarios, at guided and unguided leads and at an unseen site."""
    forecast = model.forecast(OBSERVATIONS, guidance=GUIDANCE, at="2017-02-01", scenarios=5)
    return pd.concat([forecast.to_pandas(), forecast.scenarios.to_pandas()], ignore_index=True)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("constants") / "model"
    train_model().save(directory)
    return directory


def test_changed_defaults_do_not_change_saved_model(model_directory, monkeypatch):
    expected = compute_outputs(localcast.load(model_directory))
    change_all_defaults(monkeypatch)
    actual = compute_outputs(localcast.load(model_directory))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_model_trained_with_other_defaults_keeps_them(model_directory, monkeypatch, tmp_path):
    change_all_defaults(monkeypatch)
    model = train_model()
    model.save(tmp_path / "model")
    expected = compute_outputs(model)
    monkeypatch.undo()
    loaded = localcast.load(tmp_path / "model")
    pd.testing.assert_frame_equal(compute_outputs(loaded), expected, check_exact=True)
    assert not expected.equals(compute_outputs(localcast.load(model_directory)))
    assert unwrap_facade(loaded).pipeline.feature_pipeline.config.context_days == 300


@pytest.mark.parametrize("name", ["format-1/hourly", "format-2/grid", "format-6/neighbors"])
def test_changed_defaults_do_not_change_migrated_model(name, monkeypatch):
    directory = STORED_MODELS_DIRECTORY / name

    def compute_forecast():
        guidance = next(directory.glob("guidance.csv"), None)
        model = localcast.load(directory / "model")
        return model.forecast(directory / "observations.csv", guidance=guidance).to_pandas()

    expected = compute_forecast()
    change_all_defaults(monkeypatch)
    pd.testing.assert_frame_equal(compute_forecast(), expected, check_exact=True)


def test_inference_reads_every_stored_constant(model_directory, short_training, monkeypatch):
    hourly = weather.make_hourly_observations(60)
    hourly_guidance = weather.make_guidance(hourly, step="1h")
    hourly_model = localcast.train(hourly, guidance=hourly_guidance, horizon=2, ensemble=1)
    daily_model = localcast.load(model_directory)
    unread = {(cls, field.name) for cls in CONFIG_CLASSES for field in fields(cls)}

    def record_access(config, name):
        unread.discard((type(config), name))
        return object.__getattribute__(config, name)

    for config_class in CONFIG_CLASSES:
        monkeypatch.setattr(config_class, "__getattribute__", record_access)
    compute_outputs(daily_model)
    hourly_model.forecast(hourly, guidance=hourly_guidance, at=hourly.time.iloc[-9])
    assert {name for _, name in unread} == {"layout_version"}


def test_default_context_matches_documentation_and_covers_all_windows():
    config = FeatureConfig()
    assert (config.context_days, config.lookback_days) == (430, 47)
    assert max(GuidanceFeatureConfig().error_window_days) < config.context_days
    assert max(RidgeConfig().mean_window_days) <= config.max_model_window_days


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("feature_pipeline/config/low_frequency_window_days", [10**9], "<= 1100"),
        ("feature_pipeline/config/volatility_window_days", [], "length >= 1"),
        ("feature_pipeline/config/volatility_window_days", [30] * 1000, "length <= 8"),
        ("feature_pipeline/config/warmup_margin_days", 10**9, "<= 100"),
        ("feature_pipeline/config/max_autocorrelation_days", 16, "autocorrelation"),
        ("feature_pipeline/config/max_anomaly", float("nan"), "max_anomaly"),
        ("feature_pipeline/climatology/config/annual_order", 10**6, "<= 12"),
        ("feature_pipeline/climatology/config/annual_order", 5, "mean_weights"),
        ("feature_pipeline/climatology/config/layout_version", 2, "layout_version"),
        ("baselines/ridge/predictor/config/mean_window_days", [3, 7, 31], "at most 30 days"),
        ("baselines/ridge/predictor/config/mean_window_days", [3, 7], "length 3"),
        ("baselines/ridge/predictor/config/layout_version", 2, "layout_version"),
        (
            "baselines/ridge/calibration/hurdle_calibrators/precip/config/probability_knots",
            [0.5],
            "occurrence_weights",
        ),
        (
            "baselines/ridge/calibration/residual_calibrators/tmax/knots",
            "/pipeline/feature_pipeline/climatology/trend_origin_day",
            "knot",
        ),
        ("copula/quantization_scale", 0, "quantization_scale"),
        ("guidance_postprocessor/feature_config/error_coverage_days", 430, "shorter than 430"),
        ("guidance_postprocessor/feature_config/error_decay_days", [0, 2], "error_decay_days"),
        ("guidance_postprocessor/design_config/layout_version", 2, "layout_version"),
    ],
)
def test_invalid_stored_constant_is_rejected(model_directory, tmp_path, path, value, message):
    metadata_path = shutil.copytree(model_directory, tmp_path / "model") / "model.json"
    content = json.loads(metadata_path.read_text("utf-8"))
    *parent_keys, key = path.split("/")
    parent = content["pipeline"]
    for parent_key in parent_keys:
        parent = parent[parent_key]
    assert key in parent
    parent[key] = value
    metadata_path.write_text(json.dumps(content), "utf-8")
    with pytest.raises(localcast.InputError, match=f"damaged.*{message}"):
        localcast.load(metadata_path.parent)


def test_model_with_rarely_given_guidance_column_can_be_loaded(tmp_path):
    guidance = GUIDANCE.assign(soil_index=(GUIDANCE.tmax / 10).where(GUIDANCE.index < 6))
    model = train_model(guidance)
    model.save(tmp_path / "model")
    loaded = localcast.load(tmp_path / "model")
    basis = unwrap_facade(loaded).pipeline.guidance_postprocessor.emos_models["tmax"].basis
    assert basis.residual_std[-1] == float("inf")
    pd.testing.assert_frame_equal(compute_outputs(loaded), compute_outputs(model))
