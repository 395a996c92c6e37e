"""Event probabilities account for the reporting resolution of the observations."""

import numpy as np
import pandas as pd
import pytest

import localcast
from localcast.core.variables import get_variable
from localcast.data.reporting_resolution import ReportingResolution

ROUNDINGS = {
    "whole_fahrenheit": lambda values: np.round(values * 1.8) / 1.8,
    "fahrenheit_in_tenths": lambda values: np.round(np.round(values * 1.8) / 1.8, 1),
    "whole_celsius": np.round,
    "tenths": lambda values: np.round(values, 1),
}
EVENTS = [
    "frost",
    "tmin <= 0",
    "tmin > 1",
    "tmin >= 34 F",
    "tmin < -0.7",
    "-1 <= tmin <= 0",
    "max(tmin) <= 0",
    "sum(tmin) > 0",
    "precip > 1",
    "precip >= 3",
    "precip > 0",
    "sum(precip) > 2",
]


def detect_steps(values, end_indices):
    values = np.float32(values)[None]
    resolution = ReportingResolution.detect(
        values, np.array(end_indices), 400, get_variable("tmin"), 1.0
    )
    return resolution.step.ravel()


def test_resolution_detection_is_causal():
    values = np.random.default_rng(0).normal(0, 5, 100)
    series = np.concatenate([round_values(values) for round_values in ROUNDINGS.values()])
    steps = detect_steps(series, [5, 99, 199, 299, 399])
    np.testing.assert_allclose(steps, [np.nan, 5 / 9, 5 / 9, 1, np.nan])


@pytest.fixture(scope="module")
def rounded_observations():
    """Independent days near 0 °C, with one site per rounding. Precipitation is in whole mm."""
    rng, time = np.random.default_rng(1), pd.date_range("2010", "2019-12-31")
    return pd.concat(
        pd.DataFrame(
            {
                "site": site,
                "time": time,
                "tmin": round_values(rng.normal(0, 1.5, len(time))),
                "precip": np.round(rng.gamma(0.5, 4, len(time))),
            }
        )
        for site, round_values in ROUNDINGS.items()
    )


@pytest.fixture(scope="module")
def rounded_model(rounded_observations):
    return localcast.train(rounded_observations, horizon=2, validation_end="2014-12-31", epochs=1)


def test_probabilities_match_frequencies_for_any_threshold_and_operator(
    rounded_model, rounded_observations
):
    scores = rounded_model.backtest(rounded_observations, events=EVENTS).event_scores
    rows = scores.query("system != 'persistence' and event in @EVENTS")
    assert rows.event.nunique() == len(EVENTS)
    assert (rows.mean_probability - rows.frequency).abs().max() < 0.04


def test_fahrenheit_threshold_includes_value_stored_in_celsius_tenths(
    rounded_model, rounded_observations
):
    observations = rounded_observations.query("site == 'fahrenheit_in_tenths'")
    backtest = rounded_model.backtest(observations, start="2019-01-01", events="tmin[1] <= 28 F")
    rows = backtest.events.query("event == 'tmin[1] <= 28 F'")
    observed = observations.set_index("time").tmin[rows.start]
    assert (observed == -2.2).any()
    assert rows.observed.tolist() == (observed <= -2.2).tolist()
    live = rounded_model.forecast(
        observations, at=rows.issue_time.iloc[-1], events="tmin[1] <= 28 F"
    )
    assert live.events.probability[0] == pytest.approx(rows.probability.iloc[-1], abs=1e-3)
