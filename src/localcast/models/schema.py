"""The base of the models' storage schemas, and the schemas of the baselines."""

from typing import Annotated, Any

import numpy as np

from localcast.calibration.schema import CalibrationSchema, validate_calibration
from localcast.core.schema import Schema, Shape, Sizes
from localcast.features.schema import ForecastTaskSchema, get_task_sizes
from localcast.models.baselines import ClimatologyModel, DampedPersistenceModel


class ModelSchema(Schema):
    """The stored form of a `ForecastModel`. A subclass sets `tag` and `runtime_type`.

    Its shapes can use `site`, and the dimensions of `get_task_sizes`.
    """

    task: ForecastTaskSchema

    @staticmethod
    def get_sizes(value: Any, sizes: Sizes) -> Sizes:
        return get_task_sizes(value.task)


class CalibratedModelSchema(ModelSchema):
    """The stored form of a model with a `Calibration` of all its targets."""

    calibration: CalibrationSchema

    @staticmethod
    def validate(value: Any, sizes: Sizes) -> None:
        validate_calibration(value.calibration, value.task)


class ClimatologyModelSchema(CalibratedModelSchema, tag="climatology"):
    runtime_type = ClimatologyModel

    uses_low_frequency_anomaly: bool


class DampedPersistenceModelSchema(CalibratedModelSchema, tag="damped_persistence"):
    runtime_type = DampedPersistenceModel

    damping_factors: Annotated[np.ndarray, Shape("lead target_channel")]
    uses_low_frequency_anomaly: bool
