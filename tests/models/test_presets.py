"""Each preset reproduces its published model, independently of the default model."""

import numpy as np
import pandas as pd
import pytest
import torch
import weather
from weather import FORECAST_COLUMNS

import localcast
from localcast import InputError
from localcast.api.facade import unwrap_facade
from localcast.core.bounding_box import compute_bounding_box, compute_box_offsets
from localcast.nn.window_ensemble import WindowEnsemble

SPLIT = {"train_end": "2016-06-30", "validation_end": "2017-06-30"}


def make_city_observations(days=400):
    record = weather.make_daily_observations(days)
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "time": record.time,
            "temp": (record.tmax + record.tmin) / 2,
            "humidity": rng.uniform(40, 90, days).round(),
            "wind_speed": rng.uniform(0, 6, days).round(1),
            "pressure": rng.normal(1010, 3, days).round(1),
        }
    )


def make_mast_observations(days=14, coordinates=((40, -80), (44, -78), (41, -72))):
    return pd.concat(
        weather.make_hourly_observations(days, seed).assign(site=f"mast {seed}", lat=lat, lon=lon)
        for seed, (lat, lon) in enumerate(coordinates)
    )


def get_predictor(model):
    return unwrap_facade(model).pipeline.models[0].predictor


@pytest.fixture(scope="module")
def himalaya_model(daily_observations):
    return localcast.train(daily_observations, preset="himalaya", epochs=3, **SPLIT)


@pytest.fixture(scope="module")
def era5_model():
    return localcast.train(make_mast_observations(), preset="era5", epochs=1)


@pytest.mark.parametrize(
    ("preset", "published_count", "recurrent_bias_count"),
    [("multivariate", 42_101, 400), ("univariate", 10_451, 200)],
)
def test_parameter_count_matches_published_count(preset, published_count, recurrent_bias_count):
    model = localcast.train(make_city_observations(), preset=preset, epochs=1)
    weights = get_predictor(model).ensemble.weights
    assert sum(array.size for array in weights.values()) == published_count + recurrent_bias_count
    assert not weights["core.layers.0.bias_hh_l0"].any()
    assert f"{published_count:,}" in repr(model)


def test_era5_parameter_count_matches_published_count(era5_model):
    assert (
        sum(array.size for array in get_predictor(era5_model).ensemble.weights.values())
        == 204_312 + 1_024
    )
    assert "204,312" in repr(era5_model)


def test_era5_input_windows_match_published_features(era5_model, monkeypatch):
    batches, original_predict = [], WindowEnsemble.predict

    def record_batch(self, network_index, windows, rows):
        batches.append(windows.extract_windows(rows))
        return original_predict(self, network_index, windows, rows)

    monkeypatch.setattr(WindowEnsemble, "predict", record_batch)
    record, issue_time = make_mast_observations(), pd.Timestamp("2020-03-14 06:00")
    assert len(era5_model.forecast(record, at=issue_time).to_pandas()) == 3 * 24
    assert batches[0].shape == (72, 3, 7)
    train_values = record[record.time <= era5_model.settings.train_end].temp
    window = record[(record.site == "mast 2") & (record.time <= issue_time)].temp[-72:]
    np.testing.assert_allclose(
        batches[0][:, 2, 0], (window - train_values.mean()) / train_values.std(ddof=0), atol=1e-4
    )
    # 06:00 is a quarter of the day, and 14 March 2020 is day 74.
    year_angle = 2 * np.pi * 74 / 365.25
    np.testing.assert_allclose(
        batches[0][-1, 2, 1:], [1, 0, np.sin(year_angle), np.cos(year_angle), 1 / 4, 1], atol=1e-5
    )
    np.testing.assert_allclose(batches[0][0, :, 5:], [[0, 0], [1, 1 / 4], [1 / 4, 1]], atol=1e-5)


@pytest.mark.parametrize("west", [-10, 170, 350])
def test_bounding_box_may_cross_any_meridian(west):
    coordinates = np.array([[0, west], [5, west + 20], [10, west + 5]], float)
    coordinates[:, 1] = (coordinates[:, 1] + 180) % 360 - 180
    box = compute_bounding_box(coordinates)
    np.testing.assert_allclose(
        compute_box_offsets(coordinates, box) / box[1], [[0, 0], [0.5, 1], [1, 0.25]]
    )


def test_mean_equals_network_output_with_training_period_scaling():
    record = make_city_observations()
    record.loc[330:, "temp"] += 9
    model = localcast.train(record, preset="multivariate", epochs=2)
    assert (record.time > model.settings.validation_end).sum() == 0.15 * 400
    values = record.set_index("time")
    train_values = values[: model.settings.train_end]
    window = ((values - train_values.min()) / (train_values.max() - train_values.min()))[
        -20:
    ].to_numpy(np.float32)
    output = get_predictor(model).ensemble.networks[0](torch.tensor(window[:, None])).item()
    expected = output * np.ptp(train_values.temp) + train_values.temp.min()
    assert model.forecast(record).to_pandas()["mean"].item() == pytest.approx(expected, abs=1e-3)


def test_validation_data_affects_intervals_but_not_weights():
    record = make_city_observations()
    noisy = record.copy()
    noisy.loc[295:335, "temp"] += np.random.default_rng(0).uniform(-5, 5, 41)
    clean_model, noisy_model = (
        localcast.train(data, preset="univariate", epochs=5) for data in (record, noisy)
    )
    clean_table, noisy_table = (
        model.forecast(record).to_pandas() for model in (clean_model, noisy_model)
    )
    assert clean_table["mean"].item() == noisy_table["mean"].item()
    assert weather.compute_interval_width(
        noisy_table, "temp"
    ) > 1.2 * weather.compute_interval_width(clean_table, "temp")


def test_himalaya_has_one_network_per_site_and_variable(himalaya_model, daily_observations):
    assert (himalaya_model.settings.cell, himalaya_model.settings.mode) == ("rnn", "siso")
    original = himalaya_model.forecast(daily_observations).to_pandas()
    changed = daily_observations.assign(
        tmin=daily_observations.tmin - 2,
        tmax=daily_observations.tmax + 3 * (daily_observations.site == "east"),
    )
    perturbed = himalaya_model.forecast(changed).to_pandas()
    is_affected = (original.variable == "tmin") | (
        (original.variable == "tmax") & (original.site == "east")
    )
    assert list(original["mean"] != perturbed["mean"]) == list(is_affected)


def test_preset_forecasts_are_valid_and_calibrated(himalaya_model, daily_observations):
    backtest = himalaya_model.backtest(daily_observations)
    table = backtest.to_pandas()
    rain = table[table.variable == "precip"]
    assert (np.diff(table[weather.DECILE_COLUMNS]) >= 0).all()
    assert (rain[FORECAST_COLUMNS] >= 0).all(axis=None)
    assert rain.wet_probability.mean() == pytest.approx((rain.observed >= 1).mean(), abs=0.06)
    assert weather.get_pooled_scores(backtest, "tmax").coverage80["model"] == pytest.approx(
        0.8, abs=0.07
    )


def test_preset_ignores_values_after_issue_time(himalaya_model, daily_observations):
    incomplete = daily_observations[np.random.default_rng(0).random(len(daily_observations)) > 0.2]
    table = himalaya_model.backtest(incomplete, every=41).to_pandas()
    for issue_time in table.issue_time.unique()[::5]:
        live = himalaya_model.forecast(
            incomplete[incomplete.time <= issue_time], at=issue_time
        ).to_pandas()
        np.testing.assert_allclose(
            table[table.issue_time == issue_time][FORECAST_COLUMNS],
            live[FORECAST_COLUMNS],
            atol=2e-3,
        )


def test_late_observations_widen_preset_interval(himalaya_model, daily_observations):
    ages = (0, 5, 200)
    late = (
        himalaya_model.forecast(
            daily_observations, at=daily_observations.time.max() + pd.Timedelta(days=n)
        )
        for n in ages
    )
    fresh_width, late_width, stale_width = (
        weather.compute_interval_width(forecast.to_pandas()) for forecast in late
    )
    assert 1.1 * fresh_width < late_width < stale_width


def test_saved_preset_reproduces_forecast_and_training(
    himalaya_model, daily_observations, tmp_path
):
    himalaya_model.save(tmp_path / "model")
    retrained = localcast.train(daily_observations, config=tmp_path / "model" / "settings.toml")
    expected = himalaya_model.forecast(daily_observations).to_pandas()
    for model in (localcast.load(tmp_path / "model"), retrained):
        pd.testing.assert_frame_equal(
            model.forecast(daily_observations).to_pandas(), expected, check_exact=True
        )


def test_preset_handles_missing_and_all_zero_precipitation(daily_observations):
    degenerate = daily_observations.assign(
        precip=np.where(daily_observations.site == "east", np.nan, 0)
    )
    for mode in ("siso", "mimo"):
        model = localcast.train(
            degenerate, preset="himalaya", mode=mode, epochs=1, targets="tmax,precip"
        )
        rain = model.forecast(degenerate).to_pandas().query("variable == 'precip'")
        assert set(rain.site) == {"west"}
        assert rain.wet_probability.max() < 0.02


def test_preset_resamples_unless_step_is_given():
    record = weather.make_hourly_observations(130)
    observations = localcast.read(record)
    model = localcast.train(observations, preset="univariate", epochs=1)
    expected, actual = (model.forecast(data).to_pandas() for data in (observations, record))
    assert expected.time.item() - expected.issue_time.item() == pd.Timedelta("1D")
    pd.testing.assert_frame_equal(expected, actual, atol=1e-3)
    stepped = localcast.train(localcast.read(record, step="6h"), preset="univariate", epochs=1)
    table = stepped.forecast(record).to_pandas()
    assert table.time.item() - table.issue_time.item() == pd.Timedelta("6h")


def test_unseen_sites_require_pooled_network_and_position_in_bounds(
    era5_model, himalaya_model, daily_observations
):
    inside, outside = (
        make_mast_observations(coordinates=[position]).assign(site="new")
        for position in ((42, -75), (45, -75))
    )
    assert era5_model.forecast(inside).to_pandas().unseen.all()
    with pytest.raises(InputError, match="111 km outside the area"):
        era5_model.forecast(outside)
    with pytest.raises(InputError, match="a network for each site"):
        himalaya_model.forecast(
            daily_observations.replace({"site": {"west": "up", "east": "down"}})
        )


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            make_city_observations(),
            {"preset": "era5"},
            "needs a value every hour, but the data has one every day",
        ),
        (
            weather.make_daily_observations(400),
            {"preset": "univariate"},
            "needs temp.*tmax, tmin, precip",
        ),
        (
            make_city_observations().drop(columns="humidity"),
            {"preset": "multivariate"},
            "needs humidity.*`inputs`",
        ),
        (
            make_mast_observations().drop(columns=["lat", "lon"]),
            {"preset": "era5"},
            "position.*lat and lon",
        ),
        (weather.make_hourly_observations(5), {"preset": "era5"}, "under 8 windows of 72 steps"),
        (
            make_city_observations(),
            {"preset": "univariate", "train_end": "2016-01-01", "validation_end": "2016-01-03"},
            "validation errors",
        ),
        (
            make_city_observations(),
            {"preset": "univariate", "inputs": "humidity"},
            "SISO.*cannot read humidity",
        ),
        (make_city_observations(), {"preset": "lstm"}, "himalaya, univariate, multivariate, era5"),
    ],
)
def test_incompatible_data_error_names_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        localcast.train(data, **options)


def test_preset_reports_include_published_tables_and_plots(
    run_cli, era5_model, himalaya_model, daily_observations, tmp_path
):
    make_city_observations().to_csv("city.csv", index=False)
    status, stdout, _ = run_cli("run", "city.csv", "--preset", "univariate", "--epochs", 2)
    assert status == 0
    assert "univariate, on its training data" in stdout
    assert "Persistence" in stdout
    assert "R²" in run_cli("run", "city.csv", "--preset", "multivariate", "--epochs", 2)[1]
    html = (tmp_path / "city" / "report.html").read_text("utf-8")
    for text in ("42,101", "Test period", "Loss (MSE)", "Actual against predicted"):
        assert text in html
    assert all(
        text in repr(era5_model.backtest(make_mast_observations()))
        for text in ("Skill", "Hour 18", "Persistence")
    )
    assert all(
        text in repr(himalaya_model.backtest(daily_observations, every=9))
        for text in ("MSE", "MAE", "east")
    )


def test_in_sample_scores_match_training_windows():
    record = make_city_observations()
    model = localcast.train(record, preset="univariate", epochs=2)
    table = model.backtest(record, start=record.time[6]).to_pandas()
    errors = (table["mean"] - table.observed)[table.time <= model.settings.train_end]
    in_sample_scores = unwrap_facade(model).pipeline.models[0].in_sample_scores["temp"]
    assert in_sample_scores == pytest.approx(
        {"mse": (errors**2).mean(), "mae": errors.abs().mean()}, rel=1e-3
    )


@pytest.mark.parametrize(
    ("files", "preset", "variables"),
    [
        (
            "delhi/DailyDelhiClimateTrain.csv delhi/DailyDelhiClimateTest.csv",
            "multivariate",
            "temp",
        ),
        ("delhi/DailyDelhiClimateTest.csv", "multivariate", "temp"),
        ("delhi/testset.csv", "univariate", "temp"),
        ("kashmir/Srinagar.csv", "himalaya", "tmax tmin temp"),
    ],
)
def test_presets_run_on_source_datasets(shared_directory, tmp_path, files, preset, variables):
    paths = [shared_directory / "data" / name for name in files.split()]
    result = localcast.run(paths, tmp_path, preset=preset, epochs=2)
    assert result.observations.step == pd.Timedelta("1D")
    assert set(result.forecast.to_pandas().variable) == set(variables.split())
    assert np.isfinite(result.backtest.scores.rmse).all()
