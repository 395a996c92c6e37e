"""A model that is defined outside localcast, in one module: first-order autoregression."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from localcast.calibration.calibrators import Calibration
from localcast.calibration.prediction import AnomalyPrediction
from localcast.core.schema import Shape
from localcast.models.base import FitResult, ForecastModel, ModelCapabilities
from localcast.models.schema import CalibratedModelSchema


def predict_anomalies(latest_anomaly, coefficients, task):
    mean = latest_anomaly * coefficients ** task.leads[:, None]
    return AnomalyPrediction.from_normal(mean.astype(np.float32), np.ones(1, np.float32))


@dataclass(frozen=True)
class AutoregressiveModel(ForecastModel):
    capabilities = ModelCapabilities(predicts_out_of_fold=True)

    coefficients: np.ndarray
    calibration: Calibration

    @classmethod
    def fit(cls, context):
        task, cases = context.task, context.calibration_set
        channels = cases.task.get_channel_indices(task.targets)
        coefficients = context.dataset.context.pipeline.autocorrelation[1, channels]
        latest_anomaly = cases.persistence_state.latest_anomaly[..., channels]
        prediction = predict_anomalies(latest_anomaly, coefficients, task)
        calibration, out_of_fold = cases.calibrate(task, prediction)
        model = cls(task, coefficients, calibration)
        return FitResult(model, out_of_fold, fold_model=model)

    def predict(self, inputs):
        features = inputs.features
        anomaly = features.residual_anomaly + features.low_frequency_anomaly
        latest_anomaly = anomaly[:, inputs.issue_indices, None, : len(self.coefficients)]
        prediction = predict_anomalies(latest_anomaly, self.coefficients, self.task)
        return self.calibration.apply(self.task, prediction, inputs.climatology)


class AutoregressiveModelSchema(CalibratedModelSchema, tag="autoregressive"):
    runtime_type = AutoregressiveModel

    coefficients: Annotated[np.ndarray, Shape("target_channel")]
