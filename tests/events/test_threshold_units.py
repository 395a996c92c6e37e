"""With imperial display units, an event threshold must state its unit."""

import json

import pandas as pd
import pytest
import weather

import localcast
from localcast.events.catalog import EVENT_CATALOG, resolve_rain_classes
from localcast.features.task import ForecastTask
from localcast.inference.event_selection import EventRequest

DAILY_TASK = ForecastTask(
    ("tmax", "tmin", "precip", "wind_speed", "humidity"), (), pd.Timedelta("1D"), 7
)


@pytest.mark.parametrize(
    ("expression", "suggestion"),
    [
        ("tmin < 32", "32 F"),
        ("tmin < 0", "0 F"),
        ("tmin < 32°", "32 F"),
        ("20 < tmin < 32 F", "20 F"),
        ("anomaly(tmax) > 10", "10 F"),
        ("frost and sum(precip) > 1", "1 in"),
        ("wind_speed > 20", "20 mph"),
    ],
)
def test_ambiguous_threshold_is_rejected(expression, suggestion):
    with pytest.raises(localcast.InputError, match=f'needs its unit. Write "{suggestion}"'):
        EventRequest(expression).validate_units(DAILY_TASK)


def test_unambiguous_thresholds_are_unchanged_by_require_units():
    expressions = ["tmin < 32 F", "tmin < 0°C", "precip > 0", "anomaly(tmax) > 0", "humidity > 90"]
    request = EventRequest([*expressions, *EVENT_CATALOG], include_standard=True)
    assert request.resolve_for_task(DAILY_TASK, require_units=True) == request.resolve_for_task(
        DAILY_TASK
    )


def test_rain_classes_accept_units():
    classes = resolve_rain_classes("heavy=2in, rainy_day = 1 mm", require_units=True)
    assert (classes["heavy"], classes["rainy_day"]) == (50.8, 1)
    assert resolve_rain_classes({"heavy": "2 in"}) == resolve_rain_classes({"heavy": 50.8})
    with pytest.raises(localcast.InputError, match="f is not a unit of precip"):
        resolve_rain_classes("heavy=50F")


@pytest.mark.parametrize("subcommand", ["forecast", "backtest"])
@pytest.mark.parametrize("option", [("--event", "tmin < 32"), ("--rain-classes", "rainy_day=0.1")])
def test_imperial_commands_reject_unitless_threshold(
    run_cli, model, daily_observations, subcommand, option
):
    model.save("model")
    daily_observations.to_parquet("data.parquet")
    status, _, error = run_cli(subcommand, "model", "data.parquet", "--imperial", *option)
    assert status == 2
    assert "needs its unit" in " ".join(error.split())


def test_run_and_update_reject_unitless_threshold_but_stored_config_stays_metric(
    short_training, tmp_path
):
    observations = weather.make_daily_observations(200)
    with pytest.raises(localcast.InputError, match="needs its unit"):
        localcast.run(observations, tmp_path, events="tmin < 32", imperial=True)
    options = {"events": "tmin < 18", "rain_classes": "rainy_day=1", "horizon": 1}
    expected = localcast.run(observations, tmp_path, **options).forecast.events
    job_path = tmp_path / "job" / "job.json"
    job_path.write_text(json.dumps(json.loads(job_path.read_text()) | {"imperial": True}))
    with pytest.raises(localcast.InputError, match="needs its unit"):
        localcast.update(tmp_path, events="tmin < 32")
    pd.testing.assert_frame_equal(localcast.update(tmp_path).forecast.events, expected)
