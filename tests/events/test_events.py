"""Event expressions: their semantics, parse errors and forecast probabilities."""

import numpy as np
import pandas as pd
import pytest
import weather
from hypothesis import given, settings
from hypothesis import strategies as st

import localcast
from localcast.events.expressions import SamplePaths
from localcast.features.task import ForecastTask
from localcast.inference.event_selection import EventRequest

DAILY_TASK = ForecastTask(("tmax", "tmin", "precip", "Soil wetness"), (), pd.Timedelta("1D"), 4)
HOURLY_TASK = ForecastTask(("temp", "precip"), (), pd.Timedelta("1h"), 48)
DAILY_VALUES = {
    "tmax": [41, 36, 46, 2],
    "tmin": [0, -0.1, 3, -6],
    "precip": [15.6, 0, 4.4, 70],
    "Soil wetness": [1, 2, 3, np.nan],
}


def evaluate_event(
    text, task=DAILY_TASK, values=DAILY_VALUES, normal=35, normal_range=(8, 38), **request_options
):
    """Return the outcome of expression `text` by lead window, on one sample path of `values`."""

    def to_path_array(numbers):
        return np.array(numbers, np.float32).reshape(1, 1, -1, 1)

    paths = SamplePaths(
        {name: to_path_array(numbers) for name, numbers in values.items()},
        {name: to_path_array([normal] * task.horizon) for name in values},
        {name: to_path_array(normal_range) for name in values},
    )
    event = EventRequest(text, **request_options).resolve_for_task(task)[0]
    return dict(
        zip(event.windows_by_label, event.compute_outcomes(paths).ravel().tolist(), strict=True)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tmin < 0", [0, 1, 0, 1, 1]),
        ("tmin <= 0", [1, 1, 0, 1, 1]),
        ("0 > TMIN", [0, 1, 0, 1, 1]),
        ("low ≤ −6", [0, 0, 0, 1, 1]),
        ("tmin < 32 °F", [0, 1, 0, 1, 1]),
        ("tmin<-0,5°C", [0, 0, 0, 1, 1]),
        ("precip >= 15.6", [1, 0, 0, 1, 1]),
        ("precip > 15.6mm", [0, 0, 0, 1, 1]),
        ("rain > 1 in and tmax < 3", [0, 0, 0, 1, 1]),
        ("2.5 <= precip < 15.6", [0, 0, 1, 0, 1]),
        ("tmin[2:3] > 0", [0, 1, 1]),
        ("tmin[2] < 0", [1]),
        ("sum(precip[1:3]) >= 20", [1]),
        ("sum(precip[1:3]) > 20", [0]),
        ("sum(precip[2:]) > 74", [1]),
        ("min(tmin[:3]) < -1", [0]),
        ("max(tmax) >= 46 AND mean(tmin) < 0", [1]),
        ("tmax > 40 and sum(precip) > 89", [1, 0, 1, 0, 1]),
        ("tmax > 45 or tmin < 0 and precip > 1", [0, 0, 1, 1, 1]),
        ("(tmax > 45 or tmin < 0) and precip > 5", [0, 0, 0, 1, 1]),
        ("anomaly(tmax) > 10 F", [1, 0, 1, 0, 1]),
        ("soil_wetness >= 2", [0, 1, 1, np.nan, np.nan]),
        ("Frost", [0, 1, 0, 1, 1]),
        ("frost and precip >= 1", [0, 0, 0, 1, 1]),
        ("heat-wave", [1, 0, 1, 0, 1]),
        ("heavy_rain", [0, 0, 0, 1, 1]),
        ("snow", [0, 0, 0, 1, 1]),
        ("dry spell", [0]),
    ],
)
def test_expression_evaluates_to_expected_outcomes(text, expected):
    np.testing.assert_array_equal(list(evaluate_event(text).values()), expected)


def test_heat_and_cold_wave_criteria_depend_on_climatology():
    warm_values = DAILY_VALUES | {"tmax": [31, 29, 36, 40], "tmin": [3, 6, -1, 11]}

    def evaluate_daily_outcomes(name, normal, normal_range):
        return list(
            evaluate_event(
                name, values=warm_values, normal=normal, normal_range=normal_range
            ).values()
        )[:4]

    assert (
        evaluate_daily_outcomes("heat wave", 24, (5, 29))
        == evaluate_daily_outcomes("heat wave hills", 24, (20, 40))
        == [1, 0, 1, 1]
    )
    assert (
        evaluate_daily_outcomes("heat wave", 24, (20, 40))
        == evaluate_daily_outcomes("heatwave plains", 24, (5, 29))
        == [0, 0, 0, 1]
    )
    assert evaluate_daily_outcomes("cold wave", 7, (-2, 18)) == [0, 0, 1, 0]
    assert evaluate_daily_outcomes("cold wave", 7, (7, 28)) == [1, 0, 1, 0]
    assert evaluate_daily_outcomes("cold wave", 12, (7, 28)) == [1, 1, 1, 0]


def test_named_events_and_tmin_aggregate_hourly_data_by_day():
    hourly_values = {"temp": [5] * 30 + [-1] + [5] * 17, "precip": [3] * 24 + [0] * 24}
    expected = {"1 to 24": 0, "25 to 48": 1, "any": 1}
    assert (
        evaluate_event("frost", HOURLY_TASK, hourly_values)
        == evaluate_event("tmin < 0", HOURLY_TASK, hourly_values)
        == expected
    )
    assert evaluate_event("heavy rain", HOURLY_TASK, hourly_values) == {
        "1 to 24": 1,
        "25 to 48": 0,
        "any": 1,
    }
    assert sum(evaluate_event("temp < 0", HOURLY_TASK, hourly_values).values()) == 2
    # The anomaly is that of the daily minimum, so one cold hour is not a cold wave here.
    assert (
        evaluate_event("cold wave", HOURLY_TASK, hourly_values, normal=5, normal_range=(-3, 25))[
            "any"
        ]
        == 0
    )


def test_heavy_rain_uses_custom_rain_classes():
    assert evaluate_event("heavy rain", rain_classes="Heavy = 80")["any"] == 0
    assert evaluate_event("heavy rain", rain_classes={"moderate": 5, "heavy": 10})["1"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Write a comparison"),
        ("tmin", "Or name one"),
        ("tmin == 0", "Compare with <"),
        ("tmin < tmax", "must be a number"),
        ("1 < 2", "Write a comparison"),
        ("tmin < 1e999", "must be a number"),
        ("precip > 1,000", "Write a comparison"),
        ("tmin < 3 mm", "not a unit of tmin"),
        ("humidity > 90", "not humidity"),
        ("median(tmin) < 0", "The functions are"),
        ("sum(precip[0:3]) > 1", "Leads are steps from 1"),
        ("sum(precip[3:2]) > 1", "Leads are steps from 1"),
        ("tmin[5] < 1", "longer `horizon`"),
        ("tmin[1:2] < 0 and tmax < 9", "different leads"),
        ("anomaly(precip) > 1", "other than rain"),
        ("__import__('os').system('touch x') < 1", "The functions are"),
        ("(tmin<0 or " * 25 + "tmin<0" + ")" * 25, "nests over 20"),
        ("(" * 250 + "1" + ")" * 240, "Write a comparison"),
        ("tmin < 0 or " * 100, "up to 500 characters"),
    ],
)
def test_invalid_expression_error_names_cause(text, message):
    with pytest.raises(localcast.InputError, match=message):
        evaluate_event(text)


TOKENS = "tmin tmax temp precip sum( min( anomaly( highest_normal( frost F and or"
TOKENS += " ( ) [ ] : 1 2 -3 . < >= , ' \0"


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS.split()), max_size=9), st.sampled_from(["", " < 2"]))
def test_arbitrary_tokens_evaluate_or_raise_input_error(tokens, suffix):
    hourly_values = {"temp": [1] * 48, "precip": [1] * 48}
    for task, values in ((DAILY_TASK, DAILY_VALUES), (HOURLY_TASK, hourly_values)):
        try:
            outcomes = evaluate_event(" ".join(tokens) + suffix, task, values)
        except localcast.InputError as error:
            # An InputError that wraps another exception type would hide a crash in the parser.
            assert error.__cause__ is None or isinstance(error.__cause__, localcast.InputError)
            continue
        assert set(outcomes.values()) <= {0, 1}


OPERATORS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
COMPARISONS = st.tuples(
    st.sampled_from(["min", "max", "sum", "mean"]),
    st.sampled_from(["tmax", "tmin", "precip"]),
    st.lists(st.integers(1, 4), min_size=2, max_size=2).map(sorted),
    st.sampled_from(list(OPERATORS)),
    # The offset keeps thresholds off the aggregates, so that float32 rounding decides nothing.
    st.integers(-10, 100).map(lambda value: value + 0.01),
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(COMPARISONS, min_size=1, max_size=3), st.sampled_from(["and", "or"]))
def test_generated_valid_expression_matches_numpy(comparisons, conjunction):
    clauses, outcomes = [], []
    for reduction, variable, (first, last), operator, threshold in comparisons:
        clauses.append(f"{reduction}({variable}[{first}:{last}]) {operator} {threshold:.2f}")
        aggregate = getattr(np, reduction)(DAILY_VALUES[variable][first - 1 : last])
        outcomes.append(OPERATORS[operator](aggregate, threshold))
    expected = all(outcomes) if conjunction == "and" else any(outcomes)
    assert list(evaluate_event(f" {conjunction} ".join(clauses)).values()) == [expected]


def test_event_probabilities_match_marginal_distributions(model, daily_observations):
    table = model.forecast(daily_observations).to_pandas().query("site == 'west'")
    tmin_q30 = table.query("variable == 'tmin' and lead == 2").q30.item()
    events = ["precip >= 1", f"tmin[2] < {tmin_q30}", "max(precip) >= 1", "dry spell"]
    probabilities = model.forecast(daily_observations, events=events).events.query("site == 'west'")
    wet, cold, any_wet, dry = (
        probabilities[probabilities.event == name].probability.to_numpy() for name in events
    )
    np.testing.assert_allclose(wet[:7], table.wet_probability.dropna(), atol=2e-4)
    assert cold == pytest.approx([0.3], abs=1e-3)
    assert wet[7] == any_wet[0] == pytest.approx(1 - dry[0])
    # Wet days are autocorrelated, so P(any wet day) is lower than under independence.
    assert wet[:7].max() < any_wet[0] < 1 - np.prod(1 - wet[:7])


def test_rain_class_probabilities_are_consistent_and_cover_upper_tail(model, daily_observations):
    forecast = model.forecast(daily_observations, rain_classes={"rainy_day": 1, "moderate": 8})
    rain = forecast.to_pandas().query("variable == 'precip'")
    classes = rain.filter(regex="(light|moderate|heavy)_probability")
    assert classes.shape[1] == 6
    np.testing.assert_allclose(rain.rainy_day_probability, rain.wet_probability, atol=2e-4)
    assert (rain.wet_probability < classes.sum(axis=1)).all() and (classes.sum(axis=1) < 1).all()
    assert (rain.q90 < 8).all() and (rain.moderate_probability[rain.lead > 2] > 0.005).all()
    assert forecast.to_pandas().query("variable == 'tmax'").heavy_probability.isna().all()
    assert forecast.to_xarray().heavy_probability.dims == ("site", "issue_time", "lead")


def test_climatological_probability_depends_on_season_only(model, daily_observations):
    def forecast_frost(data, at):
        return model.forecast(data, at=at, events="frost").events.query("site == 'west'").iloc[0]

    warmed = daily_observations.assign(
        tmin=daily_observations.tmin + 6 * (daily_observations.time > "2019-01-10"),
        tmax=daily_observations.tmax + 6,
    )
    winter = forecast_frost(daily_observations, "2019-01-15")
    mild = forecast_frost(warmed, "2019-01-15")
    assert (
        winter.usual
        == mild.usual
        > 0.5
        > 0.01
        > forecast_frost(daily_observations, "2018-07-15").usual
    )
    assert mild.probability < winter.probability


def test_site_without_precipitation_gets_no_precipitation_events(short_training):
    data = weather.make_daily_observations(300, sites=("wet", "bare"))
    data.loc[data.site == "bare", "precip"] = np.nan
    forecast = localcast.train(data).forecast(data, events=["snow", "frost"], scenarios=3)
    assert set(forecast.events.query("site == 'bare'").event) == {"frost"}
    assert forecast.scenarios.to_pandas().groupby("site").precip.count().to_dict() == {
        "bare": 0,
        "wet": 21,
    }
    assert "Snow" in forecast.to_text()


def test_commands_print_and_save_events(run_cli, model, daily_observations, tmp_path):
    model.save("model")
    daily_observations.to_csv("data.csv", index=False)
    event_arguments = [
        "--event",
        "frost",
        "--event",
        "sum(precip[1:3]) >= 20",
        "--chances",
        "chances.parquet",
    ]
    status, stdout, _ = run_cli("forecast", "model", "data.csv", *event_arguments, "--scenarios", 5)
    first_row = pd.read_parquet("chances.parquet").iloc[0]
    assert status == 0
    assert f"{first_row.probability:.0%}  ({first_row.usual:.0%})" in stdout
    assert "total rain at least 20 mm" in stdout
    assert len(pd.read_csv(tmp_path / "scenarios.csv")) == 2 * 5 * 7
    output_arguments = ["--event-scores", "events.parquet", "--scores", "scores.parquet"]
    status, stdout, _ = run_cli(
        "backtest", "model", "data.csv", *event_arguments, *output_arguments
    )
    assert (status, "POD" in stdout, "too few" in stdout) == (0, True, True)
    assert {"1", "any", "all", "1 to 3"} < set(pd.read_parquet("events.parquet").lead)
    assert "all" in set(pd.read_parquet("scores.parquet").lead)
