"""The storage schemas of the calibrators."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from localcast.calibration.calibrators import Calibration, ResidualQuantileCalibrator
from localcast.calibration.hurdle import HurdleCalibrator, HurdleConfig
from localcast.core.schema import Schema, Shape, Sizes, require
from localcast.core.variables import get_variable
from localcast.features.schema import Fraction, NegativeLimit, PositiveFactor, ScaleFactor
from localcast.features.task import ForecastTask

MAX_KNOT_COUNT = 201
OpenProbability = Annotated[float, Meta(gt=0, lt=1)]


class EmpiricalQuantilesSchema(Schema):
    """The stored form of a fit that has empirical quantiles at the normal scores `knots`."""

    knots: Annotated[np.ndarray, Shape("knot")]

    @staticmethod
    def validate(value: Any, sizes: Sizes) -> None:
        require(3 <= len(value.knots) <= MAX_KNOT_COUNT, f"3 to {MAX_KNOT_COUNT} knots")
        require((np.diff(value.knots) > 0).all(), "increasing knots")


class ResidualQuantileCalibratorSchema(EmpiricalQuantilesSchema):
    runtime_type = ResidualQuantileCalibrator

    residual_quantiles: Annotated[np.ndarray, Shape("lead knot")]
    is_nonnegative: bool


class HurdleConfigSchema(Schema):
    runtime_type = HurdleConfig

    probability_knots: Annotated[tuple[Fraction, ...], Meta(max_length=20)]
    probability_scale: ScaleFactor
    min_relative_frequency: Fraction
    max_frequency: OpenProbability
    min_relative_probability: OpenProbability
    max_probability: OpenProbability
    annual_pooling_weight: ScaleFactor
    log_amount_range: tuple[PositiveFactor, Annotated[float, Meta(gt=0, le=10)]]
    anomaly_range: tuple[NegativeLimit, PositiveFactor]
    layout_version: Literal[1]


class HurdleCalibratorSchema(EmpiricalQuantilesSchema):
    runtime_type = HurdleCalibrator

    occurrence_weights: Annotated[np.ndarray, Shape("lead occurrence_column")]
    excess_weights: Annotated[np.ndarray, Shape("5")]
    log_excess_quantiles: Annotated[np.ndarray, Shape("knot")]
    drizzle_ratio: Annotated[float, Meta(ge=0)]
    min_drizzle: Fraction
    config: HurdleConfigSchema

    @staticmethod
    def get_sizes(value: HurdleCalibrator, sizes: Sizes) -> Sizes:
        return {"occurrence_column": 7 + len(value.config.probability_knots)}


class CalibrationSchema(Schema):
    runtime_type = Calibration

    residual_calibrators: dict[str, ResidualQuantileCalibratorSchema]
    hurdle_calibrators: dict[str, HurdleCalibratorSchema]


def validate_calibration(calibration: Calibration, task: ForecastTask) -> None:
    """Raise ValueError unless each target of `task` has a calibrator of its kind."""
    for target in task.targets:
        is_precipitation = get_variable(target).kind == "rain"
        calibrators = (
            calibration.hurdle_calibrators if is_precipitation else calibration.residual_calibrators
        )
        require(target in calibrators, f"a calibrator for {target}")
