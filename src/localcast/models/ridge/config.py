"""The constants that define the ridge's predictors. A model stores the values of its fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RidgeConfig:
    """The windows and column scales of a `RidgeForecaster`, and the response of its scale.

    All columns share one ridge penalty, so a column's scale is the prior standard deviation of its
    coefficient, relative to that of the latest anomaly.
    """

    mean_window_days: tuple[int, int, int] = (3, 7, 30)
    """The windows of the running means. None may exceed `FeatureConfig.max_model_window_days`."""
    diurnal_profile_window_days: tuple[int, int] = (4, 14)
    """The windows over which the recent diurnal cycle of sub-daily data is averaged."""
    low_frequency_scale: float = 2.0
    """Above 1, since the low-frequency anomaly varies less than the latest anomaly."""
    diurnal_profile_scale: float = 2.0
    """Above 1, since averaging and centering reduce the variance of a profile."""
    annual_interaction_scale: float = 0.5
    """Shrinks the seasonal variation of a coefficient more than its annual mean."""
    static_interaction_scale: float = 0.5
    """Shrinks the variation of a coefficient between grid cells more than its spatial mean."""
    neighbor_lag_scale: float = 0.5
    """Shrinks a neighbor's previous residual more than its latest."""
    neighbor_interaction_scale: float = 0.7
    """Shrinks the seasonal and diurnal variation of a neighbor's coefficient."""
    volatility_weight: float = 0.5
    """The relative increase of the forecast scale per unit of volatility."""
    max_volatility: float = 2.0
    """Limits that increase after a few extreme changes."""
    layout_version: int = 1
    """Identifies the columns of the design matrix and their order."""
