"""The split into training, validation and test periods, and validation of training options."""

import pandas as pd
import pytest
import weather

import localcast
from localcast import InputError
from localcast.api.facade import unwrap_facade
from localcast.core.config import Settings
from localcast.training.split import choose_split


def compute_split_ends(record, **options):
    periods = choose_split(unwrap_facade(localcast.read(record)), Settings(**options))
    return str(periods.train_end), str(periods.validation_end)


@pytest.mark.parametrize(
    ("days", "train_end", "validation_end"),
    [
        (100, "2015-03-13", "2015-03-26"),
        (1461, "2017-07-20", "2017-12-31"),
        (10958, "2040-01-02", "2042-01-01"),
    ],
)
def test_default_split_depends_on_record_length(days, train_end, validation_end):
    assert compute_split_ends(weather.make_daily_observations(days)) == (
        f"{train_end} 00:00:00",
        f"{validation_end} 00:00:00",
    )


def test_long_gap_does_not_shorten_test_period():
    record = weather.make_daily_observations(4000)
    incomplete = record[(record.time < "2021-01-01") | (record.time > "2025-12-01")]
    assert (incomplete.time > compute_split_ends(incomplete)[1]).sum() == 365


def test_sparse_observations_do_not_extend_test_period():
    record = weather.make_hourly_observations(200)
    thinned = record[(record.time < "2020-07-01") | (record.time.dt.hour % 3 == 2)]
    assert compute_split_ends(thinned) == compute_split_ends(record)


def test_date_includes_whole_day_and_timestamp_is_exact():
    options = {"train_end": "2020-06-30T12:00+02:00", "validation_end": "2020-07-31"}
    assert compute_split_ends(weather.make_hourly_observations(), **options) == (
        "2020-06-30 10:00:00",
        "2020-07-31 23:00:00",
    )


def test_late_train_end_leaves_test_period():
    end = pd.Timestamp(
        compute_split_ends(weather.make_daily_observations(1461), train_end="2018-10-31")[1]
    )
    assert pd.Timestamp("2018-10-31") < end < pd.Timestamp("2018-12-31")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"train_end": "2016-01-01", "validation_end": "2015-12-01"},
            "`train_end` 2016-01-01 must lie",
        ),
        ({"validation_end": "2015-02-01"}, "32 steps with observations through"),
        ({"validation_end": "01/02/2016"}, "such as 2020-12-31"),
        ({"validation_end": ""}, "such as 2020-12-31"),
        ({"horizon": 0}, "`horizon` must be a whole number from 1"),
        ({"horizon": 300}, "too long to learn"),
        ({"targets": "snow"}, "no variable 'snow'. It has"),
        ({"cell": "transformer"}, "one of rnn"),
        ({"device": "abacus"}, "one of auto"),
        ({"seed": -1}, "`seed`"),
    ],
)
def test_invalid_training_option_error_names_cause(options, message):
    with pytest.raises(InputError, match=message):
        localcast.train(weather.make_daily_observations(500), **options)


def test_record_under_90_steps_is_rejected():
    with pytest.raises(InputError, match=r"89 steps.*at least 90"):
        localcast.train(weather.make_daily_observations(89))
