"""The constants that define the EMOS predictors. A model stores the values of its fit.

All location columns share one ridge penalty, so a column's scale is the relative prior standard
deviation of its coefficient. A scale below 1 shrinks a coefficient more strongly.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class GuidanceFeatureConfig:
    """The windows and limits of `GuidanceFeatures`. Windows must fit in the feature context."""

    error_window_days: tuple[int, int, int, int, int] = (3, 10, 30, 120, 400)
    """The windows of the running mean error, which tracks a changing bias of the NWP model."""
    error_decay_days: tuple[float, float] = (0.25, 2.0)
    """The e-folding times of the latest error."""
    absolute_error_window_days: tuple[int, int] = (10, 90)
    """The windows of the running mean absolute error, which predicts the scale."""
    diurnal_error_window_days: tuple[int, int] = (3, 20)
    """The windows of the running mean error at the valid time's time of day."""
    error_coverage_days: int = 30
    """The window in which the fraction of known errors is counted."""
    pseudo_count_scale: float = 0.5
    """A running mean is shrunk by this many days of zeros per square root of its window."""
    max_pseudo_count_days: float = 4.0
    """The limit on those days."""
    anomaly_decay_days: float = 1.5
    """The e-folding time, over the lead, of the anomalies observed at the issue time."""
    neighbor_residual_scale: float = 2.0
    """Above 1, since averaging over the neighbors reduces the variance of their residuals."""
    max_standardized_error: float = 4.0
    """Clipping keeps one faulty observation from dominating a running mean."""
    max_guidance_anomaly: float = 5.0
    """Clipping keeps one extreme forecast from dominating the contrast with the neighbors."""


@dataclass(frozen=True)
class GuidanceDesignConfig:
    """The column scales and limits of a `GuidanceDesignMatrix`."""

    covariate_range: tuple[float, float] = (-4.0, 6.0)
    """The limits of the other variables' anomalies, of which amounts are right-skewed."""
    max_change: float = 5.0
    """Limits the standardized differences from the previous run and from the adjacent steps."""
    max_scale_anomaly: float = 3.0
    """Limits the guidance anomaly as a predictor of the log scale, which is exponentiated."""
    change_scale: float = 0.5
    """For those differences, which only refine the latest value."""
    observed_anomaly_scale: float = 0.3
    """For the observed anomalies, which the unguided forecast already summarizes."""
    other_error_scale: float = 0.3
    """For the latest errors of other targets, which are less relevant than the target's own."""
    target_contrast_scale: float = 6.0
    """For the neighbors' contrast in the target. Differences between nearby sites are small."""
    covariate_contrast_scale: float = 2.0
    """For that contrast in the other variables."""
    error_contrast_scale: float = 2.0
    """For that contrast in the recent errors."""
    disagreement_scale: float = 0.5
    """For the unguided forecast minus the guidance."""
    weighted_disagreement_scale: float = 3.0
    """For that difference times the unguided forecast's inverse-variance weight, which is small."""
    harmonic_scale: float = 0.25
    """For the annual and diurnal terms, which the climatology of the errors already covers."""
    rain_log_scale: float = 2.0
    """For log1p of the root of the amount, which compresses large amounts."""
    rain_log_offset: float = 0.1
    """In wet thresholds. Keeps the logarithm of a zero amount finite."""
    rain_sqrt_scale: float = 0.5
    """For the root of the amount, which has the largest range of the precipitation columns."""
    rain_bias_scale: float = 4.0
    """For the climatological error in the root of the amount, which varies little."""
    layout_version: int = 1
    """Identifies the columns of the design matrix and their order."""


@dataclass(frozen=True)
class LeadTimeBasisConfig:
    """The column scales and limits of a `LeadTimeBasis`."""

    auxiliary_scale: float = 0.5
    """For the other variables' guidance, which is less relevant than the target's own."""
    max_auxiliary: float = 4.0
    """In standard deviations. Clipping limits the extrapolation of the regressions."""
    quadratic_offset: float = 0.1
    """Approximately centers the square of the normalized log lead, which spans [0, 0.25]."""
    quadratic_scale: float = 4.0
    """Gives that square a range of 1 as a predictor of the scale."""
    layout_version: int = 1
    """Identifies the columns of `LeadTimeBasis.expand` and their order."""
