"""Common user errors: wrong units, invalid arguments and file permissions."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import weather

import localcast
from localcast import InputError

WINTER_DATE = pd.Timestamp("2019-01-10")


def replace_latest_values(record, sites, **values):
    record = record[record.time <= WINTER_DATE].copy()
    record.loc[(record.time == WINTER_DATE) & record.site.isin(sites), list(values)] = [
        *values.values()
    ]
    return record


def test_latest_observations_in_fahrenheit_are_rejected(model, daily_observations):
    message = r"high at .* is 31, where its normal is \d °C.*units=\{'tmax': 'degF'\}"
    with pytest.raises(InputError, match=message):
        model.forecast(
            replace_latest_values(daily_observations, ["west", "east"], tmax=31, tmin=22)
        )


def test_implausible_value_at_one_site_is_reported_without_failing(model, daily_observations):
    forecast = model.forecast(replace_latest_values(daily_observations, ["east"], tmax=31, tmin=22))
    assert "high at east on 2019-01-10 is 31" in " ".join(forecast.notes)
    assert set(forecast.to_pandas().site) == {"west", "east"}


def test_warm_anomaly_passes_plausibility_check(model, daily_observations):
    forecast = model.forecast(
        replace_latest_values(daily_observations, ["west", "east"], tmax=19, tmin=10)
    )
    assert "climatological_outlier" not in {item.code for item in forecast.diagnostics}


def test_latest_guidance_in_fahrenheit_is_rejected(daily_observations, short_training):
    guidance = weather.make_guidance(daily_observations)
    model = localcast.train(daily_observations, guidance=guidance, horizon=3)
    is_latest_run = guidance.issue_time == WINTER_DATE
    guidance.loc[is_latest_run, ["tmax", "tmin"]] = (
        guidance.loc[is_latest_run, ["tmax", "tmin"]] * 1.8 + 32
    )
    with pytest.raises(InputError, match=r"guidance's high .* ordinary in °F"):
        model.forecast(daily_observations, guidance=guidance, at=WINTER_DATE)


def test_swapped_tmax_and_tmin_are_rejected(daily_observations):
    swapped = daily_observations.rename(columns={"tmax": "tmin", "tmin": "tmax"})
    with pytest.raises(InputError, match="swapped"):
        localcast.read(swapped)
    corrected = localcast.read(swapped, columns={"tmax": "tmin", "tmin": "tmax"}).to_pandas()
    assert corrected.tmax.sum() == pytest.approx(daily_observations.tmax.sum())


@pytest.mark.parametrize(
    ("quantiles", "extra_columns"),
    [
        (95, ["q95"]),
        ("5, 95", ["q5", "q95"]),
        (np.array([0.5, 99.5]), ["q0.5", "q99.5"]),
        (map(str, [25]), ["q25"]),
        (None, []),
    ],
)
def test_quantiles_accept_scalars_strings_and_iterables(
    model, daily_observations, quantiles, extra_columns
):
    columns = (
        model.forecast(daily_observations, quantiles=quantiles).to_pandas().filter(regex=r"^q\d")
    )
    assert list(columns) == weather.DECILE_COLUMNS + extra_columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantiles": [0.05, 0.95]}, "write 5,95 for 0.05,0.95"),
        ({"quantiles": [None]}, "between 0 and 100"),
        ({"quantiles": np.linspace(1, 99, 201)}, "at most 200"),
        ({"events": 5}, "An event is text"),
    ],
)
def test_invalid_forecast_option_error_names_cause(model, daily_observations, options, message):
    with pytest.raises(InputError, match=message):
        model.forecast(daily_observations, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["tmax"]}, "`columns` takes a dictionary"),
        ({"units": "degF"}, "`units` takes a dictionary"),
        ({"day_first": "no"}, "True or False"),
        ({"site": ["a"]}, "one name"),
        ({"variable": 5}, "not a variable"),
    ],
)
def test_invalid_read_option_error_names_cause(daily_observations, options, message):
    with pytest.raises(InputError, match=message):
        localcast.read(daily_observations, **options)


def test_invalid_data_argument_error_names_cause(daily_observations):
    with pytest.raises(InputError, match="No data"):
        localcast.read("")
    with pytest.raises(InputError, match="cannot be joined"):
        localcast.read([localcast.read(daily_observations)] * 2)
    with pytest.raises(TypeError, match="Give it to `read`"):
        localcast.train(daily_observations, units={"tmax": "degF"})


def test_options_accept_numpy_scalars_and_timedeltas(short_training):
    record = localcast.read(weather.make_hourly_observations(days=120), step=pd.Timedelta("3h"))
    model = localcast.train(record, width=np.int64(8), dropout=np.float32(0.5), horizon=1)
    assert (record.step, model.settings.width) == (pd.Timedelta("3h"), 8)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
def test_overwritten_output_keeps_file_mode(model, daily_observations, tmp_path):
    forecast, path = model.forecast(daily_observations), tmp_path / "private.csv"
    forecast.save(path)
    path.chmod(0o600)
    forecast.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_read_only_output_is_not_overwritten(model, daily_observations, tmp_path, monkeypatch):
    model.forecast(daily_observations).save(path := tmp_path / "kept.csv")
    before = path.read_bytes()
    # Tests may run as root, which ignores file modes, so os.access is patched instead.
    monkeypatch.setattr(os, "access", lambda name, mode: Path(name).name != path.name)
    with pytest.raises(InputError, match=r"kept\.csv is read-only"):
        model.forecast(daily_observations, quantiles=5).save(path)
    assert path.read_bytes() == before


def test_permission_error_is_not_reported_as_corruption(
    model, daily_observations, tmp_path, monkeypatch
):
    model.save(tmp_path / "model")
    daily_observations.to_csv(tmp_path / "data.csv")

    def raise_permission_error(*_, **__):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", raise_permission_error)
        for read_function, name in ((localcast.load, "model"), (localcast.read, "data.csv")):
            with pytest.raises(InputError, match="no permission to read"):
                read_function(tmp_path / name)
