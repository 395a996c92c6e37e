"""The storage schemas of the copula and of the NWP post-processor."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
from msgspec import Meta

from localcast.calibration.schema import EmpiricalQuantilesSchema
from localcast.core.schema import NonNegativeInt, Schema, Shape, Sizes, require
from localcast.core.variables import get_variable
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.schema import (
    Fraction,
    HarmonicClimatologySchema,
    NegativeLimit,
    PositiveFactor,
    ScaleFactor,
    WindowDays,
)
from localcast.postprocessing.guidance.config import (
    GuidanceDesignConfig,
    GuidanceFeatureConfig,
    LeadTimeBasisConfig,
)
from localcast.postprocessing.guidance.emos import CensoredLogisticEMOS, ContinuousEMOS
from localcast.postprocessing.guidance.features import GuidanceSchema
from localcast.postprocessing.guidance.lead_time_basis import LeadTimeBasis
from localcast.postprocessing.guidance.postprocessor import GuidancePostprocessor
from localcast.postprocessing.scenarios.copula import EmpiricalCopula


class EmpiricalCopulaSchema(Schema):
    runtime_type = EmpiricalCopula

    sites: Annotated[np.ndarray, Shape("sampled_site", "i")]
    coordinates: Annotated[np.ndarray, Shape("sampled_site 2", allow_nan=True)]
    issue_days: Annotated[np.ndarray, Shape("issue")]
    normal_scores: Annotated[dict[str, np.ndarray], Shape("sampled_site target lead issue", "i")]
    quantization_scale: Annotated[float, Meta(ge=1, le=127)]


class GuidanceColumnsSchema(Schema):
    runtime_type = GuidanceSchema

    columns: Annotated[tuple[str, ...], Meta(min_length=1)]
    sqrt_mask: Annotated[np.ndarray, Shape("guidance_column", "b")]

    @staticmethod
    def validate(value: GuidanceSchema, sizes: Sizes) -> None:
        require(len(set(value.columns)) == len(value.columns), "distinct guidance columns")


class GuidanceFeatureConfigSchema(Schema):
    runtime_type = GuidanceFeatureConfig

    error_window_days: tuple[WindowDays, WindowDays, WindowDays, WindowDays, WindowDays]
    error_decay_days: tuple[PositiveFactor, PositiveFactor]
    absolute_error_window_days: tuple[WindowDays, WindowDays]
    diurnal_error_window_days: tuple[WindowDays, WindowDays]
    error_coverage_days: WindowDays
    pseudo_count_scale: PositiveFactor
    max_pseudo_count_days: PositiveFactor
    anomaly_decay_days: PositiveFactor
    neighbor_residual_scale: ScaleFactor
    max_standardized_error: PositiveFactor
    max_guidance_anomaly: PositiveFactor

    @staticmethod
    def validate(value: GuidanceFeatureConfig, sizes: Sizes) -> None:
        longest_window = max(
            *value.error_window_days,
            *value.absolute_error_window_days,
            *value.diurnal_error_window_days,
            value.error_coverage_days,
        )
        limit = sizes["context_days"]
        require(longest_window < limit, f"guidance error windows shorter than {limit} days")


class GuidanceDesignConfigSchema(Schema):
    runtime_type = GuidanceDesignConfig

    covariate_range: tuple[NegativeLimit, PositiveFactor]
    max_change: PositiveFactor
    max_scale_anomaly: PositiveFactor
    change_scale: ScaleFactor
    observed_anomaly_scale: ScaleFactor
    other_error_scale: ScaleFactor
    target_contrast_scale: ScaleFactor
    covariate_contrast_scale: ScaleFactor
    error_contrast_scale: ScaleFactor
    disagreement_scale: ScaleFactor
    weighted_disagreement_scale: ScaleFactor
    harmonic_scale: ScaleFactor
    rain_log_scale: ScaleFactor
    rain_log_offset: PositiveFactor
    rain_sqrt_scale: ScaleFactor
    rain_bias_scale: ScaleFactor
    layout_version: Literal[1]


class LeadTimeBasisConfigSchema(Schema):
    runtime_type = LeadTimeBasisConfig

    auxiliary_scale: ScaleFactor
    max_auxiliary: PositiveFactor
    quadratic_offset: Fraction
    quadratic_scale: ScaleFactor
    layout_version: Literal[1]


class LeadTimeBasisSchema(Schema):
    runtime_type = LeadTimeBasis

    lead_range: tuple[NonNegativeInt, NonNegativeInt]
    auxiliary_weights: Annotated[np.ndarray, Shape("3 auxiliary_column")]
    residual_std: Annotated[np.ndarray, Shape("auxiliary_column", allow_nan=True)]
    """Infinite for a column with too few samples, which then has no effect."""
    config: LeadTimeBasisConfigSchema

    @staticmethod
    def validate(value: LeadTimeBasis, sizes: Sizes) -> None:
        require(value.lead_range[0] <= value.lead_range[1], "an increasing lead_range")
        require((value.residual_std > 0).all(), "a positive residual_std")


class ContinuousEMOSSchema(EmpiricalQuantilesSchema, tag="continuous"):
    runtime_type = ContinuousEMOS

    basis: LeadTimeBasisSchema
    global_weights: Annotated[np.ndarray, Shape("_")]
    site_weights: Annotated[np.ndarray, Shape("site _")]
    scale_weights: Annotated[np.ndarray, Shape("_")]
    residual_quantiles: Annotated[np.ndarray, Shape("knot")]


class CensoredLogisticEMOSSchema(Schema, tag="censored_logistic"):
    runtime_type = CensoredLogisticEMOS

    basis: LeadTimeBasisSchema
    location_scale_weights: Annotated[np.ndarray, Shape("_ 2")]
    censoring_threshold: Annotated[float, Meta(ge=0)]
    prior_weight: Fraction


EMOSByTargetSchema = dict[str, ContinuousEMOSSchema | CensoredLogisticEMOSSchema]


class GuidancePostprocessorSchema(Schema):
    runtime_type = GuidancePostprocessor

    schema: GuidanceColumnsSchema
    guidance_climatology: HarmonicClimatologySchema
    emos_models: Annotated[EMOSByTargetSchema, Meta(min_length=1)]
    fitted_site_masks: Annotated[dict[str, np.ndarray], Shape("site", "b")]
    copula: EmpiricalCopulaSchema
    fold_emos_models: tuple[EMOSByTargetSchema, ...]
    block_start_times: tuple[pd.Timestamp, ...]
    predictor_system: Literal["ridge", "history"]
    feature_config: GuidanceFeatureConfigSchema
    design_config: GuidanceDesignConfigSchema

    @staticmethod
    def get_sizes(value: GuidancePostprocessor, sizes: Sizes) -> Sizes:
        column_count = len(value.schema.columns)
        # The climatology covers the guidance columns, and then the error of each target.
        return {"guidance_column": column_count, "channel": column_count + sizes["target"]}

    @staticmethod
    def validate(value: GuidancePostprocessor, sizes: Sizes) -> None:
        targets = value.fitted_site_masks.keys()
        require(len(value.fold_emos_models) in (0, FOLD_COUNT), "EMOS for every fold or for none")
        require(value.copula.normal_scores.keys() == {"model", "history"}, "both guided systems")
        for by_target in (value.emos_models, *value.fold_emos_models):
            require(by_target.keys() == targets, f"EMOS for exactly {list(targets)}")
            for target, model in by_target.items():
                is_precipitation = get_variable(target).kind == "rain"
                is_censored = isinstance(model, CensoredLogisticEMOS)
                require(is_censored == is_precipitation, f"the kind of EMOS that suits {target}")
