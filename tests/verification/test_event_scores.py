"""Tests of the verification of event probabilities."""

import numpy as np
import pandas as pd
import pytest
import scores
import xarray as xr

import localcast
from localcast.api.facade import unwrap_facade
from localcast.verification import event_scores as event_verification
from localcast.verification.event_scores import EVENT_CASE_DIMS

DAY = pd.Timedelta("1D")
REQUESTED_EVENTS = ["frost", "sum(precip[1:3]) >= 10"]


def build_cases(probabilities, outcomes, site_count=1):
    def repeat_over_sites(values):
        return np.tile(np.float32(values)[..., None, :, None], (site_count, 1, 1))

    systems = [probabilities, np.full(len(probabilities), 0.5), np.roll(outcomes, 1)]
    lead_window = {"event": "e", "lead_window_label": "1", "first_lead": 1, "last_lead": 1}
    return xr.Dataset(
        {
            "event_probability": (("system", *EVENT_CASE_DIMS), repeat_over_sites(systems)),
            "event_outcome": (EVENT_CASE_DIMS, repeat_over_sites(outcomes)),
        },
        {
            "system": ["model", "climatology", "persistence"],
            "site": [f"s{index}" for index in range(site_count)],
            "issue_time": pd.date_range("2020", periods=len(probabilities)),
            **{name: ("lead_window", [value]) for name, value in lead_window.items()},
        },
    )


@pytest.fixture(scope="module")
def event_backtest(model, daily_observations):
    return model.backtest(daily_observations, events=REQUESTED_EVENTS)


def test_event_scores_match_hand_computed_values():
    cases = build_cases([0.8, 0.8, 0.3, 0.3, 0.1] * 10, [1, 0, 1, 0, 0] * 10)
    warning_thresholds = event_verification.select_warning_thresholds(cases, DAY)
    assert 0.1 < warning_thresholds[0, 0] <= 0.3
    row = event_verification.compute_event_scores(cases, np.full((3, 1), 0.8), DAY).iloc[0]
    assert (row.hits, row.misses, row.false_alarms, row.correct_negatives) == (10, 10, 10, 20)
    assert (row.pod, row.far, row.csi) == pytest.approx((0.5, 0.5, 1 / 3), abs=1e-5)
    assert row.brier == pytest.approx((0.04 + 0.64 + 0.49 + 0.09 + 0.01) / 5)
    assert row.skill_climatology == pytest.approx(1 - 0.254 / 0.25)
    bins = event_verification.compute_event_reliability(cases, DAY).query("system == 'model'")
    assert bins[["cases", "probability", "frequency"]].to_numpy().tolist() == [
        [10, 0.1, 0],
        [20, 0.3, 0.5],
        [20, 0.8, 0.5],
    ]


def test_single_episode_at_many_sites_is_not_scored():
    cases = build_cases([0.2] * 60, [1] * 3 + [0] * 57, site_count=40)
    row = event_verification.compute_event_scores(
        cases, event_verification.select_warning_thresholds(cases, DAY), DAY
    ).iloc[-3]
    assert (row.site, row.occurrences, row.note) == ("all", 120, "too few cases")
    assert row[["brier", "skill_climatology", "hits", "pod", "far", "csi"]].isna().all()
    assert event_verification.compute_event_reliability(cases, DAY).empty


def test_event_scores_match_scores_package(event_backtest):
    rows = event_backtest.events.query("event == 'frost' and lead == 2").dropna()
    score_rows = event_backtest.event_scores.query(
        "site == 'all' and event == 'frost' and lead == 2"
    )
    model_row, climatology_row, _ = (row for _, row in score_rows.iterrows())
    probabilities, outcomes = xr.DataArray(rows.probability), xr.DataArray(rows.observed)
    table = scores.categorical.BinaryContingencyManager(
        1.0 * (probabilities >= model_row.threshold), outcomes
    )
    assert model_row.brier == pytest.approx(
        scores.probability.brier_score(probabilities, outcomes).item(), abs=1e-4
    )
    assert climatology_row.brier == pytest.approx(
        ((rows.usual - rows.observed) ** 2).mean(), abs=1e-4
    )
    assert (model_row.pod, model_row.far, model_row.csi) == pytest.approx(
        (
            table.probability_of_detection().item(),
            table.false_alarm_ratio().item(),
            table.critical_success_index().item(),
        ),
        abs=1e-4,
    )
    assert model_row.skill_climatology > 0 and model_row.skill_persistence > 0


def test_backtest_events_match_observations_and_live_probabilities(
    event_backtest, model, daily_observations
):
    backtest_rows = event_backtest.events[
        event_backtest.events.issue_time == "2018-12-01"
    ].reset_index(drop=True)
    live_forecast = model.forecast(
        daily_observations, at="2018-12-01", events=REQUESTED_EVENTS
    ).events
    pd.testing.assert_frame_equal(
        backtest_rows.drop(columns="observed"), live_forecast, atol=0.006, check_dtype=False
    )
    totals = (
        daily_observations.query("site == 'east'")
        .set_index("time")
        .precip.rolling(3)
        .sum()
        .round(1)
    )
    rows = event_backtest.events.query("site == 'east' and lead == '1 to 3'")
    assert rows.observed[-2:].isna().all()
    assert list(rows.observed[:-2]) == list(totals[rows.end[:-2]] >= 10)


def test_warning_thresholds_depend_only_on_validation_period(
    event_backtest, model, daily_observations
):
    is_test_period = daily_observations.time > "2017-12-31"
    perturbed = daily_observations.assign(
        tmin=daily_observations.tmin - 3 * is_test_period,
        precip=daily_observations.precip * (1 + is_test_period),
    )
    perturbed_scores = model.backtest(perturbed, events=REQUESTED_EVENTS).event_scores
    has_thresholds = (
        perturbed_scores.threshold.notna() & event_backtest.event_scores.threshold.notna()
    )
    assert has_thresholds.sum() > 100
    is_unchanged = perturbed_scores.threshold == event_backtest.event_scores.threshold
    assert is_unchanged[has_thresholds].all()
    without_validation = model.backtest(daily_observations[is_test_period], events="frost")
    assert without_validation.event_scores.pod.isna().all()
    assert without_validation.event_scores.brier.notna().any()
    assert "which the data does not cover" in without_validation.to_text()


def test_all_rain_classes_are_verified_by_default(backtest):
    rows = backtest.event_scores.query("site == 'all' and lead == 1 and system == 'model'")
    notes = dict(zip(rows.event, rows.note, strict=True))
    assert len(notes) == 7
    assert (notes["rainy day"], notes["heavy rain class"]) == ("", "too few cases")
    assert (rows.mean_probability - rows.frequency).abs().max() < 0.05


def test_delay_applies_to_event_probabilities(model, daily_observations):
    delayed_rows = model.backtest(
        daily_observations, start="2018-12-01", every=30, delay=3, events="frost"
    ).events
    live_forecast = model.forecast(
        daily_observations[daily_observations.time <= "2018-12-28"], at="2018-12-31", events="frost"
    )
    backtest_rows = delayed_rows[delayed_rows.issue_time == "2018-12-31"]
    np.testing.assert_allclose(
        backtest_rows.probability, live_forecast.events.probability, atol=0.006
    )


@pytest.mark.parametrize("has_rain", [True, False])
def test_delayed_backtest_is_identical_in_one_or_two_passes(
    model, daily_observations, monkeypatch, short_training, has_rain
):
    if not has_rain:
        model = localcast.train(daily_observations, targets="tmin", validation_end="2017-12-31")
    recent_record = daily_observations[daily_observations.time >= "2017-12-15"]
    options = {
        "start": "2018-12-01",
        "every": 9,
        "delay": 3,
        "events": REQUESTED_EVENTS if has_rain else "frost",
    }
    single_pass = model.backtest(recent_record, **options)
    monkeypatch.setattr(
        "localcast.workflows.backtesting.backtest.compute_max_event_sites", lambda *_: 0
    )
    two_passes = model.backtest(recent_record, **options)
    assert unwrap_facade(single_pass).event_probabilities is not None
    assert unwrap_facade(two_passes).event_probabilities is None
    xr.testing.assert_identical(single_pass.to_xarray(), two_passes.to_xarray())
    for name in ("scores", "events", "event_scores", "reliability"):
        pd.testing.assert_frame_equal(getattr(single_pass, name), getattr(two_passes, name))
