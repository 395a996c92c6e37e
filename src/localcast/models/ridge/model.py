"""The calibrated ridge regression, which is a baseline and the unguided predictor of EMOS."""

from dataclasses import dataclass, replace
from typing import Self

from localcast.calibration.calibrators import Calibration
from localcast.models.base import FitContext, FitResult, ForecastModel, ModelCapabilities
from localcast.models.calibration_set import CalibrationSet
from localcast.models.inputs import ModelInputs
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.stats.distributions import ForecastsByTarget


@dataclass(frozen=True)
class RidgeModel(ForecastModel):
    """`RidgeForecaster`, calibrated on its out-of-fold errors."""

    capabilities = ModelCapabilities(predicts_out_of_fold=True)

    predictor: RidgeForecaster
    calibration: Calibration

    @classmethod
    def fit(cls, context: FitContext) -> FitResult[Self]:
        ridge, calibration_set = context.fit_ridge(), context.calibration_set
        if ridge is not context.shared_ridge:
            sampler = calibration_set.sampler
            calibration_set = CalibrationSet.from_dataset(context.dataset, ridge, sampler)
        prediction = calibration_set.ridge_prediction
        calibration, out_of_fold = context.calibration_set.calibrate(context.task, prediction)
        model = cls(context.task, ridge.final_model, calibration)
        return FitResult(model, out_of_fold, replace(model, predictor=ridge))

    def predict(self, inputs: ModelInputs) -> ForecastsByTarget:
        prediction = inputs.predict_ridge(self.predictor)
        return self.calibration.apply(self.task, prediction, inputs.climatology)

    def exclude_validation(self) -> Self:
        return replace(self, predictor=self.predictor.exclude_validation())
