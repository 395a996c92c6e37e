"""Data whose coordinates conflict with those of a trained site is treated as an unseen site."""

import numpy as np
import pandas as pd
import pytest
import weather

import localcast
from localcast.data.site_position import find_position_conflicts


@pytest.mark.parametrize(
    ("first", "second", "is_conflict"),
    [
        ((47.4444, -122.3139), (47.44, -122.31), False),
        ((47.4444, -122.3139), (47.4, -122.3), False),
        ((47.4444, -122.3139), (47, -122), False),
        ((47.4444, -122.3139), (47.49, -122.35), False),
        ((47.4444, -122.3139), (np.nan, np.nan), False),
        ((-16.71, 179.99), (-16.71, -179.98), False),
        ((47.4444, -122.3139), (47.6872, -122.2553), True),
        ((47.4, -122.3), (47.7, -122.3), True),
        ((34, 74), (34, 75), True),
    ],
)
def test_position_conflict_allows_rounding_and_small_relocations(first, second, is_conflict):
    positions = np.array([first, second], float)
    assert list(find_position_conflicts(positions, positions[::-1])) == (
        [0, 1] if is_conflict else []
    )


def move_site(record, site):
    moved = record.copy()
    moved.loc[moved.site == site, ["lat", "tmax", "tmin"]] += [2, -8, -8]
    return moved


def test_named_site_at_another_position_is_forecast_as_unseen_site(model, daily_observations):
    moved = move_site(daily_observations, "east")
    forecast = model.forecast(moved)
    expected = model.forecast(moved.replace({"site": {"east": "other"}})).to_pandas()
    actual = forecast.to_pandas().replace({"site": {"east": "other"}})
    pd.testing.assert_frame_equal(actual, expected)
    assert "222 km from those of the trained site east" in " ".join(forecast.notes)
    unseen = model.backtest(moved, every=50).to_pandas().groupby("site").unseen.all()
    assert unseen.to_dict() == {"east": True, "west": False}


def test_short_record_at_another_position_is_rejected_with_distance(model, daily_observations):
    with pytest.raises(localcast.InputError, match=r"222 km .* correct the coordinates"):
        model.forecast(move_site(daily_observations, "east").tail(20))


def test_unnamed_data_at_another_position_is_unseen_and_never_archived(short_training, tmp_path):
    record = (
        weather.make_daily_observations(201).drop(columns="site").assign(lat=34.083, lon=74.797)
    )
    model = localcast.train(record[:-1], horizon=1)
    assert model.forecast(record.assign(lat=35.2)).to_pandas().unseen.all()
    assert not model.forecast(record.assign(lat=34.1, lon=74.8)).to_pandas().unseen.any()
    model.save(tmp_path / "model")
    localcast.update(tmp_path, record[:-1])
    with pytest.raises(localcast.InputError, match="another site"):
        localcast.update(tmp_path, record[-1:].assign(lat=35.2))
    assert localcast.archive(tmp_path).observations.time.max() == record.time.iloc[-2]
    assert localcast.update(tmp_path, record[-1:].assign(lat=34.1)).notes[-1].startswith("Issued")
