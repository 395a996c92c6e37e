"""The constants with which all models of formats 1 to 6 were fitted, under their format 7 names.

These values are part of those formats. They must not follow the defaults of later releases.
"""

import numpy as np

KNOTS_KEY = "/knots"
KNOTS = np.linspace(-3.2, 3.2, 21)
PRECIPITATION_PRIOR_WEIGHT = 0.5
COPULA_QUANTIZATION_SCALE = 32.0
WINDOW_RNN_LAYOUT_VERSION = 1

FEATURE_CONFIG = {
    "max_anomaly": 10.0,
    "low_frequency_window_days": (20, 90, 365),
    "low_frequency_prior_weight": 0.3,
    "season_tracking_window_days": (4, 12, 30),
    "volatility_window_days": (30, 365),
    "volatility_prior_weight": 0.2,
    "max_autocorrelation_days": 15,
    "max_neighbor_residual": 5.0,
    "max_model_window_days": 30,
    "lookback_margin_days": 2,
    "warmup_margin_days": 18,
}
CLIMATOLOGY_CONFIG = {
    "annual_order": 6,
    "diurnal_order": 4,
    "interaction_order": 3,
    "max_trend_extrapolation_decades": 1.0,
    "min_relative_variance": 0.15,
    "layout_version": 1,
}
HURDLE_CONFIG = {
    "probability_knots": (0.0, 0.25, 0.5, 0.75),
    "probability_scale": 4.0,
    "min_relative_frequency": 0.03,
    "max_frequency": 0.98,
    "min_relative_probability": 0.2,
    "max_probability": 0.99,
    "annual_pooling_weight": 0.3,
    "log_amount_range": (0.1, 5.0),
    "anomaly_range": (-2.0, 3.0),
    "layout_version": 1,
}
RIDGE_CONFIG = {
    "mean_window_days": (3, 7, 30),
    "diurnal_profile_window_days": (4, 14),
    "low_frequency_scale": 2.0,
    "diurnal_profile_scale": 2.0,
    "annual_interaction_scale": 0.5,
    "static_interaction_scale": 0.5,
    "neighbor_lag_scale": 0.5,
    "neighbor_interaction_scale": 0.7,
    "volatility_weight": 0.5,
    "max_volatility": 2.0,
    "layout_version": 1,
}
RESIDUAL_SCALING_CONFIG = {
    "tendency_exponent": 2 / 3,
    "neighbor_contrast_scale": 1.5,
    "max_log_scale": 3.0,
    "max_skew": 0.5,
    "layout_version": 1,
}
GUIDANCE_FEATURE_CONFIG = {
    "error_window_days": (3, 10, 30, 120, 400),
    "error_decay_days": (0.25, 2.0),
    "absolute_error_window_days": (10, 90),
    "diurnal_error_window_days": (3, 20),
    "error_coverage_days": 30,
    "pseudo_count_scale": 0.5,
    "max_pseudo_count_days": 4.0,
    "anomaly_decay_days": 1.5,
    "neighbor_residual_scale": 2.0,
    "max_standardized_error": 4.0,
    "max_guidance_anomaly": 5.0,
}
GUIDANCE_DESIGN_CONFIG = {
    "covariate_range": (-4.0, 6.0),
    "max_change": 5.0,
    "max_scale_anomaly": 3.0,
    "change_scale": 0.5,
    "observed_anomaly_scale": 0.3,
    "other_error_scale": 0.3,
    "target_contrast_scale": 6.0,
    "covariate_contrast_scale": 2.0,
    "error_contrast_scale": 2.0,
    "disagreement_scale": 0.5,
    "weighted_disagreement_scale": 3.0,
    "harmonic_scale": 0.25,
    "rain_log_scale": 2.0,
    "rain_log_offset": 0.1,
    "rain_sqrt_scale": 0.5,
    "rain_bias_scale": 4.0,
    "layout_version": 1,
}
LEAD_TIME_BASIS_CONFIG = {
    "auxiliary_scale": 0.5,
    "max_auxiliary": 4.0,
    "quadratic_offset": 0.1,
    "quadratic_scale": 4.0,
    "layout_version": 1,
}
