"""The storage schemas of the forecast task and the feature pipeline."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from msgspec import Meta

from localcast.core.config import INTEGER_BOUNDS
from localcast.core.schema import Schema, Shape, Sizes, require
from localcast.core.variables import DAY
from localcast.features.calendar import count_steps
from localcast.features.climatology import HarmonicClimatology
from localcast.features.config import ClimatologyConfig, FeatureConfig
from localcast.features.neighbors import NeighborRegression
from localcast.features.pipeline import FeaturePipeline
from localcast.features.seasonal_coverage import BIN_COUNT
from localcast.features.task import ForecastTask

MAX_WINDOW_DAYS = 1100
"""About three years. With the margins, it bounds the context that inference loads."""
WindowDays = Annotated[int, Meta(ge=1, le=MAX_WINDOW_DAYS)]
WindowDaysTuple = Annotated[tuple[WindowDays, ...], Meta(min_length=1, max_length=8)]
MarginDays = Annotated[int, Meta(ge=0, le=100)]
HarmonicOrder = Annotated[int, Meta(ge=1, le=12)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
ScaleFactor = Annotated[float, Meta(ge=0, le=100)]
PositiveFactor = Annotated[float, Meta(ge=1e-3, le=100)]
NegativeLimit = Annotated[float, Meta(ge=-100, lt=0)]


class ForecastTaskSchema(Schema):
    runtime_type = ForecastTask

    targets: Annotated[tuple[str, ...], Meta(min_length=1)]
    covariates: tuple[str, ...]
    step: pd.Timedelta
    horizon: Annotated[int, Meta(ge=1, le=INTEGER_BOUNDS["horizon"][1])]

    @staticmethod
    def validate(value: ForecastTask, sizes: Sizes) -> None:
        require(len(set(value.variables)) == len(value.variables), "distinct variables")
        require(value.step > pd.Timedelta(0) and not DAY % value.step, "a step that divides a day")


def get_task_sizes(task: ForecastTask) -> Sizes:
    """Return the dimensions that `task` defines."""
    return {
        "lead": task.horizon,
        "target": len(task.targets),
        "target_channel": task.target_channel_count,
        "channel": len(task.channel_kinds),
        "output": task.horizon * task.target_channel_count,
        "step_of_day": count_steps(1, task.step),
    }


class ClimatologyConfigSchema(Schema):
    runtime_type = ClimatologyConfig

    annual_order: HarmonicOrder
    diurnal_order: HarmonicOrder
    interaction_order: HarmonicOrder
    max_trend_extrapolation_decades: ScaleFactor
    min_relative_variance: Fraction
    layout_version: Literal[1]

    @staticmethod
    def validate(value: ClimatologyConfig, sizes: Sizes) -> None:
        require(value.interaction_order <= value.annual_order, "interaction_order <= annual_order")


class HarmonicClimatologySchema(Schema):
    runtime_type = HarmonicClimatology

    mean_weights: Annotated[np.ndarray, Shape("site channel term")]
    variance_weights: Annotated[np.ndarray, Shape("site channel term")]
    has_seasonal_cycle: Annotated[np.ndarray, Shape("site channel", "b")]
    is_fitted: Annotated[np.ndarray, Shape("site channel", "b")]
    trend_origin_day: Annotated[np.ndarray, Shape("site")]
    unobserved_hour_std: Annotated[np.ndarray, Shape("site channel step_of_day")]
    coverage: Annotated[np.ndarray, Shape("site channel bin", "b")]
    config: ClimatologyConfigSchema

    @staticmethod
    def get_sizes(value: HarmonicClimatology, sizes: Sizes) -> Sizes:
        return {"term": value.config.count_terms(sizes["step_of_day"]), "bin": BIN_COUNT}


class NeighborRegressionSchema(Schema):
    runtime_type = NeighborRegression

    neighbor_indices: Annotated[np.ndarray, Shape("site neighbor", "i")]
    slopes: Annotated[np.ndarray, Shape("site neighbor channel")]
    residual_std: Annotated[np.ndarray, Shape("site neighbor channel")]
    is_available: Annotated[np.ndarray, Shape("site neighbor channel", "b")]
    direction_weights: Annotated[np.ndarray, Shape("site neighbor 3")]

    @staticmethod
    def validate(value: NeighborRegression, sizes: Sizes) -> None:
        indices = value.neighbor_indices
        require(((indices >= 0) & (indices < sizes["site"])).all(), "neighbors among the sites")


class FeatureConfigSchema(Schema):
    runtime_type = FeatureConfig

    max_anomaly: PositiveFactor
    low_frequency_window_days: WindowDaysTuple
    low_frequency_prior_weight: ScaleFactor
    season_tracking_window_days: WindowDaysTuple
    volatility_window_days: WindowDaysTuple
    volatility_prior_weight: ScaleFactor
    max_autocorrelation_days: WindowDays
    max_neighbor_residual: PositiveFactor
    max_model_window_days: WindowDays
    lookback_margin_days: MarginDays
    warmup_margin_days: MarginDays


def get_window_limits(config: FeatureConfig) -> Sizes:
    """Return the limits that `config` sets on the windows of the models and the post-processor."""
    return {
        "max_model_window_days": config.max_model_window_days,
        "context_days": config.context_days,
    }


class FeaturePipelineSchema(Schema):
    runtime_type = FeaturePipeline

    task: ForecastTaskSchema
    config: FeatureConfigSchema
    climatology: HarmonicClimatologySchema
    autocorrelation: Annotated[np.ndarray, Shape("lag channel")]
    neighbors: NeighborRegressionSchema
    static_features: Annotated[np.ndarray | None, Shape("site _")]

    @staticmethod
    def get_sizes(value: FeaturePipeline, sizes: Sizes) -> Sizes:
        return {"lag": count_steps(value.config.max_autocorrelation_days, value.task.step) + 1}
