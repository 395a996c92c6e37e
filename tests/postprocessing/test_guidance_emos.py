"""Post-processing of NWP guidance: as-of lookup, EMOS skill, fallback and leakage."""

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr
from scipy import stats

import localcast
from localcast.postprocessing.guidance.asof_index import GuidanceIndex, to_step_numbers
from localcast.stats.distributions import CensoredLogistic

ISSUE_TIME, DAY = pd.Timestamp("2018-10-10"), pd.Timedelta("1D")
TRAIN_OPTIONS = {"horizon": 4, "validation_end": "2017-12-31", "epochs": 1}


@pytest.fixture(scope="module")
def guidance(daily_observations):
    """Guidance from 2017 on, for leads 1 to 3 of the model's horizon of 4."""
    return weather.make_guidance(daily_observations[daily_observations.time >= "2017"])


@pytest.fixture(scope="module")
def guided_model(daily_observations, guidance):
    return localcast.train(daily_observations, guidance=guidance, **TRAIN_OPTIONS)


@pytest.fixture(scope="module")
def guided_backtest(guided_model, daily_observations, guidance):
    return guided_model.backtest(daily_observations, guidance=guidance)


def forecast_at_issue_time(model, record, guidance, **options):
    return model.forecast(record, guidance=guidance, at=ISSUE_TIME, **options)


def compute_tmax_coverage80(table):
    rows = table[(table.variable == "tmax") & table.observed.notna()]
    return rows.observed.between(rows.q10, rows.q90).mean()


@pytest.mark.parametrize("seed", range(5))
def test_asof_lookup_returns_latest_available_value(seed):
    rng, start = np.random.default_rng(seed), pd.Timestamp("1950-01-01")
    table = pd.DataFrame(rng.integers(0, [3, 6, 12], (120, 3)), columns=["site", "lead", "day"])
    table = table.drop_duplicates().assign(site=lambda t: t.site.astype(str))
    table["time"] = start + table.day * DAY
    table["issue_time"] = start + (table.day - table.lead) * DAY
    table["x"] = np.where(rng.random(len(table)) < 0.3, np.nan, range(len(table)))
    index = GuidanceIndex.from_table(table, ["2", "0"], ["x"], DAY)
    first_step = to_step_numbers([start], DAY)[0]
    for site, day, issue_day in rng.integers([0, -2, -7], [2, 14, 12], (200, 3)):
        available = table.dropna().query(
            f"site == '{2 - 2 * site}' and day == {day} and day - lead <= {issue_day}"
        )
        row = index.find_rows(np.array(site), first_step + day, first_step + issue_day)
        expected = available.sort_values("lead").x.iloc[0] if len(available) else np.nan
        np.testing.assert_equal(index.values[row, 0], expected)


@pytest.mark.parametrize(("location", "scale"), [(-1, 0.5), (0.4, 0.3), (4, 0.8)])
def test_censored_logistic_mean_cdf_and_quantiles_are_consistent(location, scale):
    distribution = CensoredLogistic(
        np.full((1, 1, 1), location), np.full((1, 1, 1), scale), 0.1, 1.0
    )
    amounts = distribution.compute_quantiles((np.arange(200_000) + 0.5) / 200_000).ravel()
    assert amounts.mean() == pytest.approx(distribution.mean.item(), rel=0.005)
    assert distribution.wet_probability.item() == pytest.approx(
        stats.logistic(location, scale).sf(1)
    )
    for amount_mm in (0, 0.05, 2.5, 20):
        assert distribution.cdf(amount_mm).item() == pytest.approx(
            (amounts <= amount_mm).mean(), abs=1e-4
        )


def test_emos_removes_bias_and_beats_raw_guidance_and_unguided_forecast(guided_backtest):
    for lead in (1, 2, 3):
        for name in ("tmax", "precip"):
            scores = weather.get_pooled_scores(guided_backtest, name, lead)
            assert scores.rmse.model < 0.8 * scores.rmse.history
            assert scores.skill_guidance.model == pytest.approx(
                1 - scores.rmse.model / scores.rmse.guidance, abs=1e-3
            )
        scores = weather.get_pooled_scores(guided_backtest, "tmax", lead)
        assert scores.bias.guidance == pytest.approx(3, abs=0.2)
        assert abs(scores.bias.model) < 0.2 and 0.73 < scores.coverage80.model < 0.87
    assert (
        "less error than the raw weather model (beating it at 3 of 3 leads)"
        in guided_backtest.verdict[3]
    )
    assert "Raw guidance" in guided_backtest.to_text()


def test_leads_without_guidance_fall_back_to_unguided_forecast(
    guided_model, guided_backtest, daily_observations, guidance
):
    forecast = forecast_at_issue_time(guided_model, daily_observations, guidance)
    unguided = forecast_at_issue_time(guided_model, daily_observations, None)
    table, unguided_table = forecast.to_pandas(), unguided.to_pandas()
    assert (table.guided == (table.lead < 4)).all() and not unguided_table.guided.any()
    pd.testing.assert_frame_equal(table[table.lead == 4], unguided_table[unguided_table.lead == 4])
    assert "for day 4, the high, low and rain had no guidance" in forecast.notes[0]
    assert "No guidance was given" in unguided.notes[0]
    assert forecast.to_text().count("history\n") == 2
    assert "guidance" not in weather.get_pooled_scores(guided_backtest, "tmax", 4).index
    assert list(forecast.to_xarray().tmax_guided[0, 0]) == [1, 1, 1, 0]


def test_guidance_issued_after_issue_time_is_ignored(
    guided_model, guided_backtest, daily_observations, guidance
):
    is_future = guidance.issue_time > ISSUE_TIME
    changed = guidance.assign(
        tmax=guidance.tmax + 9 * is_future, precip=guidance.precip + 30 * is_future
    )
    expected = forecast_at_issue_time(
        guided_model, daily_observations, guidance[~is_future]
    ).to_pandas()
    pd.testing.assert_frame_equal(
        forecast_at_issue_time(guided_model, daily_observations, changed).to_pandas(), expected
    )
    backtest_table = guided_model.backtest(daily_observations, guidance=changed).to_pandas()
    is_past = backtest_table.issue_time <= ISSUE_TIME
    pd.testing.assert_frame_equal(backtest_table[is_past], guided_backtest.to_pandas()[is_past])
    rows = backtest_table[backtest_table.issue_time == ISSUE_TIME].reset_index(drop=True)
    pd.testing.assert_frame_equal(rows[expected.columns], expected, atol=0.002, rtol=0)


def test_guidance_after_validation_end_does_not_affect_model(
    guided_model, daily_observations, guidance
):
    is_future = guidance.time > "2017-12-31"
    changed = guidance.assign(
        tmax=guidance.tmax + 9 * is_future, extra=np.where(is_future, 1.0, np.nan)
    )
    retrained = localcast.train(daily_observations, guidance=changed, **TRAIN_OPTIONS)
    pd.testing.assert_frame_equal(
        *(
            forecast_at_issue_time(model, daily_observations, guidance).to_pandas()
            for model in (retrained, guided_model)
        )
    )


def test_previous_run_is_used_when_latest_is_missing(guided_model, daily_observations, guidance):
    fresh = forecast_at_issue_time(guided_model, daily_observations, guidance).to_pandas()
    stale = forecast_at_issue_time(
        guided_model, daily_observations, guidance[guidance.issue_time < ISSUE_TIME]
    ).to_pandas()
    assert (stale.guided == (stale.lead <= 2)).all()
    assert weather.compute_interval_width(stale) > weather.compute_interval_width(fresh)


def test_latest_run_is_corrected_without_earlier_runs(guided_model, daily_observations, guidance):
    latest_only = forecast_at_issue_time(
        guided_model, daily_observations, guidance[guidance.issue_time == ISSUE_TIME]
    ).to_pandas()
    all_runs = forecast_at_issue_time(guided_model, daily_observations, guidance).to_pandas()
    assert abs(latest_only["mean"] - all_runs["mean"])[latest_only.variable == "tmax"].max() < 1


def test_coverage_holds_with_guidance_gaps_and_late_observations(
    guided_model, daily_observations, guidance
):
    incomplete = guidance[(guidance.issue_time.dt.day < 15) & (guidance.site == "west")]
    result = guided_model.backtest(daily_observations, guidance=incomplete)
    table, scores = result.to_pandas(), weather.get_pooled_scores(result, "tmax")
    assert not table.guided[table.site == "east"].any()
    assert (
        0.72 < compute_tmax_coverage80(table[table.guided]) < 0.88
        and 0.72 < compute_tmax_coverage80(table[~table.guided]) < 0.88
    )
    assert scores.cases.guidance == scores.guided_cases.model < scores.cases.model / 3
    late = guided_model.backtest(
        daily_observations, guidance=guidance, delay=5, every=5
    ).to_pandas()
    assert 0.72 < compute_tmax_coverage80(late[late.guided]) < 0.88


def test_site_without_training_guidance_stays_unguided(daily_observations, guidance):
    model = localcast.train(
        daily_observations, guidance=guidance[guidance.site == "east"], **TRAIN_OPTIONS
    )
    new_site = daily_observations[daily_observations.site == "east"].assign(site="new")
    extended_guidance = pd.concat([guidance, guidance[guidance.site == "east"].assign(site="new")])
    table = forecast_at_issue_time(
        model, pd.concat([daily_observations, new_site]), extended_guidance
    ).to_pandas()
    assert set(table.site[table.guided]) == {"east"}
    assert "too little guidance to learn at west" in model.to_text()


def test_non_target_guidance_columns_add_skill(daily_observations, guidance):
    covariates = guidance[["site", "issue_time", "time"]].assign(warmth=guidance.tmax / 10)
    model = localcast.train(
        daily_observations, guidance=covariates, targets="tmax", **TRAIN_OPTIONS
    )
    result = model.backtest(daily_observations, guidance=covariates)
    assert weather.get_pooled_scores(result, "tmax", 2).skill_history.model > 0.3
    assert "than history alone" in result.verdict[-1] and "raw" not in result.verdict[-1]


def test_scenarios_and_events_match_guided_marginals(guided_model, daily_observations, guidance):
    forecast = forecast_at_issue_time(
        guided_model, daily_observations, guidance, scenarios=500, events="precip >= 1"
    )
    scenarios, marginals = forecast.scenarios.to_xarray(), forecast.to_xarray()
    assert abs(scenarios.tmax.mean("scenario") - marginals.tmax).max() < 0.2
    assert abs((scenarios.precip >= 1).mean("scenario") - marginals.wet_probability).max() < 0.003
    assert forecast.events.probability[0] == pytest.approx(
        marginals.wet_probability[0, 0, 0].item(), abs=1e-3
    )
    # The synthetic guidance errors are independent across leads, unlike the unguided errors.
    assert (
        abs(xr.corr(scenarios.tmax.sel(lead=2), scenarios.tmax.sel(lead=3), "scenario")).max() < 0.3
    )


def test_scenarios_reproduce_guidance_errors_shared_across_leads(short_training):
    observations = weather.make_daily_observations(900)[["site", "time", "tmax"]]
    guidance = weather.make_guidance(observations)
    # One error per run, added at every lead, correlates the errors across leads.
    run_index, issue_times = pd.factorize(guidance.issue_time)
    guidance["tmax"] += np.random.default_rng(1).normal(0, 2, len(issue_times))[run_index]
    model = localcast.train(observations, guidance=guidance, horizon=3, ensemble=1)
    table = model.backtest(observations, guidance=guidance).to_pandas()
    errors = table.assign(error=table["mean"] - table.observed).pivot(
        index="issue_time", columns="lead", values="error"
    )
    forecast = model.forecast(observations, guidance=guidance, at="2017-06-01", scenarios=1000)
    tmax = forecast.scenarios.to_xarray().tmax
    correlation = xr.corr(tmax.sel(lead=2), tmax.sel(lead=3)).item()
    assert correlation > 0.4
    assert correlation == pytest.approx(errors[2].corr(errors[3]), abs=0.15)


def test_hourly_guidance_with_two_runs_per_day(short_training):
    record = weather.make_hourly_observations(120)
    guidance = weather.make_guidance(record, range(1, 37), step="1h")
    guidance = guidance[guidance.issue_time.dt.hour % 12 == 5]
    model = localcast.train(record, guidance=guidance)
    result = model.backtest(record, guidance=guidance)
    table = result.to_pandas()
    assert (
        table.dropna(subset="observed").guided.all()
        and weather.get_pooled_scores(result, "temp", 24).skill_history.model > 0.3
    )
    issue_time = table.issue_time.iloc[999]
    live = model.forecast(
        record[record.time <= issue_time], guidance=guidance[guidance.issue_time <= issue_time]
    )
    np.testing.assert_allclose(
        live.to_pandas().q90, table.q90[table.issue_time == issue_time], atol=0.003
    )


def test_default_split_keeps_recent_guidance_for_training(short_training, tmp_path):
    record = weather.make_daily_observations(3000)
    guidance = weather.make_guidance(record[-400:])
    result = localcast.run(record, tmp_path, guidance=guidance, horizon=3)
    assert (record.time > result.model.settings.validation_end).sum() == 120
    assert result.forecast.to_pandas().guided.sum() == 0
    assert result.backtest.to_pandas().dropna(subset="observed").guided.all()
    assert "where there was guidance" in (tmp_path / "report.html").read_text("utf-8")


def test_commands_accept_guidance_and_saved_model_keeps_postprocessor(
    run_cli, guided_model, daily_observations, guidance
):
    daily_observations.to_csv("data.csv", index=False)
    guidance.to_csv("runs.csv", index=False)
    input_arguments = ["data.csv", "--guidance", "runs.csv"]
    options = ["--horizon", 4, "--validation-end", "2017-12-31", "--epochs", 1]
    assert (
        "Read guidance from runs.csv"
        in run_cli("train", *input_arguments, *options, "--out", "m")[1]
    )
    assert (
        run_cli("forecast", "m", *input_arguments, "--at", ISSUE_TIME.date(), "--out", "f.csv")[0]
        == 0
    )
    np.testing.assert_allclose(
        pd.read_csv("f.csv").q90,
        forecast_at_issue_time(guided_model, daily_observations, guidance).to_pandas().q90,
        atol=0.002,
    )
    assert (
        "Where it had guidance" in run_cli("backtest", "m", *input_arguments, "--scores", "s.nc")[1]
    )
    assert (
        "would replace the input"
        in run_cli("forecast", "m", *input_arguments, "--out", "runs.csv")[2]
    )


def test_unusable_guidance_error_names_cause(model, guided_model, daily_observations, guidance):
    for call, message in (
        (
            lambda: model.forecast(daily_observations, guidance=guidance),
            "did not learn from guidance",
        ),
        (
            lambda: guided_model.forecast(
                daily_observations, guidance=guidance.iloc[:, :3].assign(x=1.5)
            ),
            "same weather model",
        ),
        (
            lambda: localcast.train(daily_observations, guidance=guidance, preset="himalaya"),
            "takes no guidance",
        ),
        (
            lambda: localcast.train(
                daily_observations, guidance=guidance, validation_end="2016-12-31"
            ),
            "needs 30 days",
        ),
        (
            lambda: localcast.train(
                daily_observations, guidance=guidance, validation_end="2017-01-20"
            ),
            "needs 30 days",
        ),
    ):
        with pytest.raises(localcast.InputError, match=message):
            call()
