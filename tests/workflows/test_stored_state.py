"""The stored layouts of the run configuration and of the latest forecast."""

import json
import shutil
from typing import get_args

import pytest
import xarray as xr
from paths import ARCHIVES_DIRECTORY

from localcast import InputError
from localcast.events.expressions import EventKind
from localcast.providers.fetch_spec import FetchSpec
from localcast.storage import latest_forecast, run_config
from localcast.storage.archive import open_archive
from localcast.storage.bundle import pack_bundle, unpack_bundle


@pytest.fixture
def archive(tmp_path):
    directory = shutil.copytree(ARCHIVES_DIRECTORY / "format-1", tmp_path / "run")
    with open_archive(directory) as opened_archive:
        yield opened_archive


def test_layout_1_is_migrated_and_round_trips_through_layout_2(archive):
    former = unpack_bundle(archive.get_state("latest"))
    migrated = latest_forecast.read_latest_forecast(archive)
    assert [item.to_dict() for item in migrated.diagnostics] == [
        {"code": "stored_text", "parameters": {"text": former["notes"][0]}}
    ]
    assert migrated.requested_events == ("tmax > 15",)
    latest_forecast.write_latest_forecast(archive, migrated)
    stored = unpack_bundle(archive.get_state("latest"))
    assert stored["layout_version"] == 2
    assert {*stored["forecasts"].event_kind.values} == {"requested", "standard", "rain_class"}
    assert (stored["forecasts"].event_probability.values == former["forecasts"].chance.values).all()
    restored = latest_forecast.read_latest_forecast(archive)
    xr.testing.assert_identical(restored.forecasts, migrated.forecasts)
    assert restored.diagnostics == migrated.diagnostics


def test_event_kinds_match_layout_2():
    assert get_args(EventKind) == ("requested", "standard", "rain_class")


def test_undeclared_variable_is_not_stored(archive):
    forecasts = latest_forecast.read_latest_forecast(archive).forecasts.assign(extra=1)
    with pytest.raises(TypeError, match="does not declare extra"):
        latest_forecast.write_latest_forecast(
            archive, latest_forecast.LatestForecast(forecasts, (), (), None)
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pack_bundle({"layout_version": 3}), "Upgrade localcast"),
        (pack_bundle({"layout_version": 2})[:60], "is damaged"),
        (b"", "is damaged"),
    ],
    ids=["newer", "truncated", "empty"],
)
def test_unreadable_latest_forecast_is_rejected(archive, content, message):
    archive.set_state("latest", content)
    with pytest.raises(InputError, match=message):
        latest_forecast.read_latest_forecast(archive)


def test_run_config_round_trips_and_rejects_a_wrong_type(tmp_path):
    spec = FetchSpec("noaa", "Leh", 34.1, 77.6, station="IN008010200", precip_day_ends="08:30")
    config = run_config.RunConfig(spec, events=("frost",), rain_classes={"heavy": 20.0})
    run_config.write_run_config(config, {}, "", directory := tmp_path / "job")
    assert run_config.read_run_config(directory) == config
    path = directory / run_config.CONFIG_FILENAME
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"quantiles": "5,95"}))
    with pytest.raises(InputError, match=r"cannot be read .*quantiles"):
        run_config.read_run_config(directory)
