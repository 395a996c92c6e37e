"""Every registered model trains, saves, loads and backtests alike."""

import pandas as pd
import pytest
import weather
from autoregressive_model import AutoregressiveModelSchema

import localcast
from localcast.models.registry import MODEL_SCHEMAS, register_model
from localcast.models.ridge.schema import RidgeModelSchema
from localcast.models.schema import ModelSchema


@pytest.fixture
def registered_type():
    register_model(AutoregressiveModelSchema)
    yield "autoregressive"
    MODEL_SCHEMAS.pop("autoregressive", None)


def get_first_lead_rmse(backtest):
    scores = backtest.scores.query("site == 'all' and variable == 'tmax' and lead == 1")
    return scores.set_index("system")["rmse"]


@pytest.mark.parametrize("mode", ["mimo", "siso"])
@pytest.mark.parametrize("is_guided", [False, True])
def test_new_model_trains_saves_loads_and_backtests(
    registered_type, daily_observations, mode, is_guided, tmp_path
):
    guidance = weather.make_guidance(daily_observations) if is_guided else None
    model = localcast.train(
        daily_observations, guidance=guidance, model_type=registered_type, mode=mode, horizon=3
    )
    model.save(tmp_path / "model")
    loaded = localcast.load(tmp_path / "model")
    assert loaded.settings == model.settings
    actual, expected = (
        each.forecast(daily_observations, guidance=guidance, scenarios=3).scenarios.to_pandas()
        for each in (loaded, model)
    )
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    backtest = loaded.backtest(daily_observations, guidance=guidance, events="frost")
    rmse = get_first_lead_rmse(backtest)
    assert rmse["model"] < 0.9 * rmse["climatology"]
    assert backtest.event_scores["cases"].max() > 100
    if is_guided:
        assert rmse["model"] < 0.5 * min(rmse["guidance"], rmse["history"])
        assert '"predictor_system": "history"' in (tmp_path / "model/model.json").read_text()


def test_run_reports_on_a_model_without_networks(registered_type, daily_observations, tmp_path):
    localcast.run(daily_observations, tmp_path, model_type=registered_type, horizon=2)
    assert "type autoregressive" in (tmp_path / "report.html").read_text("utf-8")


def test_loading_an_unregistered_model_names_its_type(
    registered_type, daily_observations, tmp_path
):
    localcast.train(daily_observations, model_type=registered_type).save(tmp_path / "model")
    del MODEL_SCHEMAS[registered_type]
    with pytest.raises(localcast.InputError, match="'autoregressive', which is not registered"):
        localcast.load(tmp_path / "model")


@pytest.mark.parametrize("model_type", ["climatology", "damped_persistence"])
def test_baseline_as_model_scores_as_that_baseline(model_type, daily_observations, tmp_path):
    localcast.train(daily_observations, model_type=model_type).save(tmp_path / "model")
    rmse = get_first_lead_rmse(localcast.load(tmp_path / "model").backtest(daily_observations))
    assert rmse["model"] == pytest.approx(rmse[model_type])


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "ridge"},
        {"model_type": "ridge", "mode": "siso"},
        {"model_type": "window_rnn", "epochs": 3, "width": 8, "window": 5, "learning_rate": 0.02},
    ],
)
def test_built_in_model_type_beats_climatology(options, daily_observations, tmp_path):
    localcast.train(daily_observations, horizon=2, **options).save(tmp_path / "model")
    rmse = get_first_lead_rmse(localcast.load(tmp_path / "model").backtest(daily_observations))
    assert rmse["model"] < rmse["climatology"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "forest"}, "`model_type` must be one of residual_rnn"),
        ({"model_type": "ridge", "width": 8}, "has no network. Leave out `width`"),
        ({"model_type": "ridge", "preset": "himalaya"}, "is a window_rnn model"),
    ],
)
def test_conflicting_model_options_are_rejected(options, message, daily_observations):
    with pytest.raises(localcast.InputError, match=message):
        localcast.train(daily_observations, **options)


def test_a_tag_is_registered_once():
    class DuplicateTagSchema(ModelSchema, tag="ridge"):
        pass

    with pytest.raises(ValueError, match="belongs to RidgeModelSchema"):
        register_model(DuplicateTagSchema)
    assert MODEL_SCHEMAS["ridge"] is RidgeModelSchema
