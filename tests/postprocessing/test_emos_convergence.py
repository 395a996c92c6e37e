"""The censored logistic regression reports a fit that fails."""

import numpy as np
import pandas as pd
import pytest

from localcast.core.errors import ComputationError
from localcast.features.task import ForecastTask
from localcast.postprocessing.guidance import emos
from localcast.postprocessing.guidance.design_matrix import GuidanceDesignMatrix
from localcast.postprocessing.guidance.folds import assign_day_folds

SAMPLE_COUNT = 400
TASK = ForecastTask(("precip",), (), pd.Timedelta("1D"), horizon=1)


def fit_regression(first_predictor_value=1.0):
    rng, ones = np.random.default_rng(0), np.ones(SAMPLE_COUNT)
    sqrt_guidance = rng.exponential(size=SAMPLE_COUNT)
    predictors = np.column_stack([ones, sqrt_guidance, rng.normal(size=SAMPLE_COUNT)])
    predictors[0, 0] = first_predictor_value
    no_columns = np.empty((SAMPLE_COUNT, 0))
    samples = GuidanceDesignMatrix(
        ones, sqrt_guidance, ones, predictors, no_columns, no_columns, np.zeros(SAMPLE_COUNT, int)
    )
    observed = np.maximum(sqrt_guidance + rng.logistic(0, 0.3, SAMPLE_COUNT), 0) ** 2
    folds, _ = assign_day_folds(np.arange(SAMPLE_COUNT), TASK)
    return emos.CensoredLogisticEMOS.fit(samples, observed, folds, 1, TASK)[-1]


def test_converged_fit_recovers_slope_without_warning(caplog):
    model = fit_regression()
    assert model.prior_weight + model.location_scale_weights[1, 0] == pytest.approx(1, abs=0.1)
    assert not caplog.records


def test_unconverged_fit_logs_warning(monkeypatch, caplog):
    monkeypatch.setattr(emos, "MAX_LBFGS_ITERATIONS", 1)
    assert np.isfinite(fit_regression().location_scale_weights).all()
    assert [record.levelname for record in caplog.records] == ["WARNING"]


@pytest.mark.filterwarnings("ignore:invalid value")
def test_non_finite_loss_raises_computation_error():
    with pytest.raises(ComputationError, match="not finite"):
        fit_regression(np.nan)
