"""The storage schemas of the ridge regression."""

from typing import Annotated, Literal

import numpy as np

from localcast.core.schema import Schema, Shape, Sizes, require
from localcast.features.schema import Fraction, ScaleFactor, WindowDays
from localcast.models.ridge.config import RidgeConfig
from localcast.models.ridge.model import RidgeModel
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.models.schema import CalibratedModelSchema


class RidgeConfigSchema(Schema):
    runtime_type = RidgeConfig

    mean_window_days: tuple[WindowDays, WindowDays, WindowDays]
    diurnal_profile_window_days: tuple[WindowDays, WindowDays]
    low_frequency_scale: ScaleFactor
    diurnal_profile_scale: ScaleFactor
    annual_interaction_scale: ScaleFactor
    static_interaction_scale: ScaleFactor
    neighbor_lag_scale: ScaleFactor
    neighbor_interaction_scale: ScaleFactor
    volatility_weight: Fraction
    max_volatility: ScaleFactor
    layout_version: Literal[1]

    @staticmethod
    def validate(value: RidgeConfig, sizes: Sizes) -> None:
        limit = sizes["max_model_window_days"]
        longest_window = max(*value.mean_window_days, *value.diurnal_profile_window_days)
        require(longest_window <= limit, f"ridge windows of at most {limit} days")


class RidgeForecasterSchema(Schema):
    runtime_type = RidgeForecaster

    damping_factors: Annotated[np.ndarray, Shape("lead target_channel")]
    global_weights: Annotated[np.ndarray, Shape("fit _ output")]
    site_weights: Annotated[np.ndarray, Shape("local_site _ _ _")]
    out_of_fold_mse: Annotated[np.ndarray, Shape("_ 2 lead target_channel")]
    config: RidgeConfigSchema

    @staticmethod
    def validate(value: RidgeForecaster, sizes: Sizes) -> None:
        site_count = sizes["local_site"]
        require(site_count in (0, sizes["site"]), "ridge weights for every site or for none")
        require(len(value.out_of_fold_mse) == site_count + 1, "ridge errors for each site")
        if site_count:
            _, fit_count, column_count, output_count = value.site_weights.shape
            require(
                (fit_count, output_count) == (sizes["fit"], sizes["output"])
                and column_count >= value.global_weights.shape[1],
                "site_weights that extend global_weights",
            )


class RidgeModelSchema(CalibratedModelSchema, tag="ridge"):
    runtime_type = RidgeModel

    predictor: RidgeForecasterSchema
