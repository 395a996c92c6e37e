"""Purged cross-validation folds, and the parameters fitted on out-of-fold forecasts."""

import numpy as np
import pandas as pd
import pytest
import weather

import localcast
from localcast.api.facade import unwrap_facade
from localcast.features.cross_validation import build_purged_train_masks
from localcast.features.task import ForecastTask
from localcast.inference.out_of_fold import iter_out_of_fold_pipelines
from localcast.postprocessing.guidance.folds import assign_day_folds
from localcast.stats import ridge_cv

DAY = pd.Timedelta("1D")


def test_purged_train_mask_excludes_steps_adjacent_to_the_fold():
    masks = build_purged_train_masks(np.array([0, 0, 0, 1, 1, 0, 0, 0]), 2, purge_steps=1)
    assert masks[1].tolist() == [True, True, False, False, False, False, True, True]


def test_ridge_fold_fit_ignores_purged_rows():
    rng, folds = np.random.default_rng(0), np.arange(400) // 50 % 4
    predictors, targets = rng.normal(size=(400, 3)), rng.normal(size=(400, 1))
    masks = build_purged_train_masks(folds, 4, 6)
    equations = ridge_cv.NormalEquations.from_arrays(predictors, targets, folds, 4, masks)
    penalty = ridge_cv.PENALTIES[-1]
    weights = ridge_cv.solve_ridge_cv([equations], np.full((1, 1), penalty), np.zeros(1))[0, 0]
    x, y = predictors[masks[0]], targets[masks[0]]
    np.testing.assert_allclose(
        weights, np.linalg.solve(x.T @ x + penalty * np.eye(3), x.T @ y), 1e-5
    )


@pytest.mark.parametrize("horizon", [1, 7, 20])
def test_guided_training_days_share_no_target_with_their_fold(horizon):
    days = np.arange(800)
    folds, _ = assign_day_folds(days, ForecastTask(("tmax",), (), DAY, horizon))
    for fold, mask in enumerate(folds.train_masks):
        assert np.abs(days[mask, None] - days[folds.ids == fold]).min() == horizon


def test_warning_thresholds_use_only_out_of_fold_fits(short_training, tmp_path):
    record = weather.make_daily_observations(900, sites=("west", "east"))[["site", "time", "tmax"]]
    options = {"train_end": "2016-08-31", "validation_end": "2017-01-31", "horizon": 1}
    model = localcast.train(record, **options)
    expected = model.backtest(record, events="tmax > 12").event_scores
    model.save(tmp_path / "model")
    altered = localcast.load(tmp_path / "model")
    predictor = unwrap_facade(altered).pipeline.models[0].predictor
    predictor.ridge.site_weights[:, -1] += 0.2
    actual = altered.backtest(record, events="tmax > 12").event_scores
    assert expected.threshold.notna().all()
    assert actual.threshold.tolist() == expected.threshold.tolist()
    assert actual.brier[0] > 1.2 * expected.brier[0]


def test_guided_copula_and_thresholds_use_out_of_fold_fits(short_training):
    record = weather.make_daily_observations(160)[["site", "time", "tmax"]]
    guidance = weather.make_guidance(record, leads=(1,))
    noise = np.random.default_rng(1).normal(size=(len(guidance), 40))
    guidance = guidance.assign(**{f"noise_{index}": column for index, column in enumerate(noise.T)})
    model = localcast.train(record, guidance=guidance, horizon=1, ensemble=1)
    pipeline = unwrap_facade(model).pipeline
    copula = pipeline.guidance_postprocessor.copula
    # With 40 noise predictors, in-sample residuals would give a standard deviation below 1.
    assert (copula.normal_scores["model"] / 32).std() == pytest.approx(1, abs=0.08)
    issue_times = pd.to_datetime(copula.issue_days, unit="D")
    folds, _ = assign_day_folds((issue_times - record.time[0]).days.to_numpy(), pipeline.task)
    fold_pipelines = list(iter_out_of_fold_pipelines(pipeline, issue_times))
    assert sum(len(fold_times) for _, fold_times in fold_pipelines) == len(issue_times)
    for fold, (fold_pipeline, fold_times) in enumerate(fold_pipelines):
        assert (
            fold_pipeline.guidance_postprocessor.emos_models
            is pipeline.guidance_postprocessor.fold_emos_models[fold]
        )
        assert not folds.train_masks[fold, (fold_times - record.time[0]).days].any()
