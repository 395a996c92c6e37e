"""Training treats all leads alike, also if precipitation is a target."""

import numpy as np
import pandas as pd

from localcast.api.facade import unwrap_facade
from localcast.features.task import ForecastTask
from localcast.models.residual_rnn.training_data import compute_loss_weights


def test_loss_weights_are_equal_at_all_leads():
    task = ForecastTask(("tmax", "precip"), (), pd.Timedelta("1D"), horizon=3)
    np.testing.assert_allclose(compute_loss_weights(task), [[1, 0, 0] * 3, [0.15, 0.5, 0.5] * 3])


def test_occurrence_weights_are_equal_at_all_leads(model):
    pipeline = unwrap_facade(model).pipeline
    weights = pipeline.models[0].calibration.hurdle_calibrators["precip"].occurrence_weights
    assert len(weights) == pipeline.task.horizon > 1
    assert (weights == weights[0]).all()
