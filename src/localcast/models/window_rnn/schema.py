"""The storage schemas of the window RNN."""

from typing import Annotated, Literal, TypedDict

import numpy as np
from msgspec import Meta

from localcast.core.config import INTEGER_BOUNDS, RNN_TYPES
from localcast.core.schema import PositiveInt, Schema, Shape, Sizes, require
from localcast.features.schema import get_task_sizes
from localcast.models.schema import CalibratedModelSchema
from localcast.models.window_rnn.model import ValidationStatistics, WindowRNNModel
from localcast.models.window_rnn.predictor import WindowRNN
from localcast.models.window_rnn.scaling import ColumnScaler, list_column_variables
from localcast.nn.window_ensemble import WindowEnsemble
from localcast.nn.window_network import WindowArchitecture


class ColumnScalerSchema(Schema):
    runtime_type = ColumnScaler

    offset: Annotated[np.ndarray, Shape("group column", allow_nan=True)]
    scale: Annotated[np.ndarray, Shape("group column", allow_nan=True)]
    mean: Annotated[np.ndarray, Shape("group column", allow_nan=True)]


class WindowArchitectureSchema(Schema):
    runtime_type = WindowArchitecture

    rnn_type: str
    input_count: PositiveInt
    width: PositiveInt
    layer_count: PositiveInt
    output_count: PositiveInt

    @staticmethod
    def validate(value: WindowArchitecture, sizes: Sizes) -> None:
        require(value.rnn_type in RNN_TYPES, f"an rnn_type among {RNN_TYPES}")
        expected_count = sizes["lead"] * sizes["target_column"]
        require(value.output_count == expected_count, "an output per lead and target column")


class WindowEnsembleSchema(Schema):
    runtime_type = WindowEnsemble

    architecture: WindowArchitectureSchema
    members_per_split: PositiveInt
    weights: dict[str, np.ndarray]
    """The keys are those of the torch module's `state_dict`."""
    learning_curves: Annotated[np.ndarray, Shape("member epoch 4", allow_nan=True)]

    @staticmethod
    def validate(value: WindowEnsemble, sizes: Sizes) -> None:
        expected_count = sizes["group"] * value.members_per_split
        require(sizes["member"] == expected_count, f"{expected_count} networks")
        value.validate_weights()


class WindowRNNSchema(Schema):
    runtime_type = WindowRNN

    window: Annotated[int, Meta(ge=1, le=INTEGER_BOUNDS["window"][1])]
    scaler: ColumnScalerSchema
    bounding_box: Annotated[np.ndarray | None, Shape("2 2", allow_nan=True)]
    ensemble: WindowEnsembleSchema
    layout_version: Literal[1]


class ValidationStatisticsSchema(Schema):
    runtime_type = ValidationStatistics

    mse: Annotated[np.ndarray, Shape("row lead target_column")]
    channel_means: Annotated[np.ndarray, Shape("row target_channel")]
    column_means: Annotated[np.ndarray, Shape("row target_column")]
    imputation_mse: Annotated[np.ndarray, Shape("age target_column")]


class InSampleScoresSchema(TypedDict):
    mse: Annotated[float, Meta(ge=0)]
    mae: Annotated[float, Meta(ge=0)]


class WindowRNNModelSchema(CalibratedModelSchema, tag="window_rnn"):
    runtime_type = WindowRNNModel

    predictor: WindowRNNSchema
    validation_statistics: ValidationStatisticsSchema
    in_sample_scores: dict[str, InSampleScoresSchema]

    @staticmethod
    def get_sizes(value: WindowRNNModel, sizes: Sizes) -> Sizes:
        return get_task_sizes(value.task) | {
            "column": len(list_column_variables(value.task.variables)),
            "target_column": len(list_column_variables(value.task.targets)),
            "group": sizes["site"] if value.predictor.bounding_box is None else 1,
        }
