"""The storage schemas of the default model."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from localcast.core.config import INTEGER_BOUNDS, RNN_TYPES
from localcast.core.schema import NonNegativeInt, PositiveInt, Schema, Shape, Sizes, require
from localcast.features.schema import Fraction, ScaleFactor
from localcast.models.residual_rnn.config import ResidualScalingConfig
from localcast.models.residual_rnn.model import ResidualRNNModel
from localcast.models.residual_rnn.predictor import ResidualRNN
from localcast.models.ridge.schema import RidgeForecasterSchema
from localcast.models.schema import CalibratedModelSchema
from localcast.nn.residual_ensemble import NetworkEnsemble
from localcast.nn.residual_network import ResidualArchitecture
from localcast.nn.samplers import SequenceSamplingConfig

MAX_WINDOW = INTEGER_BOUNDS["window"][1]


class ResidualArchitectureSchema(Schema):
    runtime_type = ResidualArchitecture

    rnn_type: str
    width: PositiveInt
    head_width: PositiveInt
    encoder_input_count: PositiveInt
    head_input_count: PositiveInt
    site_count: NonNegativeInt
    output_count: PositiveInt
    layer_count: PositiveInt

    @staticmethod
    def validate(value: ResidualArchitecture, sizes: Sizes) -> None:
        require(value.rnn_type in RNN_TYPES, f"an rnn_type among {RNN_TYPES}")
        require(value.site_count in (0, sizes["site"]), "an embedding for every site or for none")
        require(value.output_count == sizes["output"], "an output per lead and target channel")


class NetworkEnsembleSchema(Schema):
    runtime_type = NetworkEnsemble

    architecture: ResidualArchitectureSchema
    weights: dict[str, np.ndarray]
    """The keys are those of the torch module's `state_dict`."""
    losses: Annotated[np.ndarray, Shape("member update", allow_nan=True)]

    @staticmethod
    def validate(value: NetworkEnsemble, sizes: Sizes) -> None:
        value.validate_weights()


class SequenceSamplingConfigSchema(Schema):
    runtime_type = SequenceSamplingConfig

    update_count: PositiveInt
    batch_size: PositiveInt
    warmup_steps: Annotated[int, Meta(ge=0, le=MAX_WINDOW)]
    output_steps: Annotated[int, Meta(ge=1, le=MAX_WINDOW)]
    stride: PositiveInt


class ResidualScalingConfigSchema(Schema):
    runtime_type = ResidualScalingConfig

    tendency_exponent: Fraction
    neighbor_contrast_scale: ScaleFactor
    max_log_scale: Annotated[float, Meta(ge=0, le=10)]
    max_skew: Annotated[float, Meta(ge=0, lt=1)]
    layout_version: Literal[1]


class ResidualRNNSchema(Schema):
    runtime_type = ResidualRNN

    ridge: RidgeForecasterSchema
    ensemble: NetworkEnsembleSchema
    sampling: SequenceSamplingConfigSchema
    scaling: ResidualScalingConfigSchema
    correction_weights: Annotated[np.ndarray, Shape("3 lead target_channel")]


class ResidualRNNModelSchema(CalibratedModelSchema, tag="residual_rnn"):
    runtime_type = ResidualRNNModel

    predictor: ResidualRNNSchema
