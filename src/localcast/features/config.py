"""The constants that define the features. A model stores the values with which it was fitted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClimatologyConfig:
    """The basis and the limits of a `HarmonicClimatology`."""

    annual_order: int = 6
    """The number of annual harmonics. The shortest period is two months."""
    diurnal_order: int = 4
    """The maximum number of diurnal harmonics. The shortest period is six hours."""
    interaction_order: int = 3
    """The number of annual harmonics that modulate the diurnal cycle."""
    max_trend_extrapolation_decades: float = 1.0
    """The time after the last observation from which the trend term is constant."""
    min_relative_variance: float = 0.15
    """The floor of the variance, as a fraction of its overall value. Harmonics can be negative."""
    layout_version: int = 1
    """Identifies the terms of the basis and their order."""

    def count_terms(self, steps_per_day: int) -> int:
        """Return the size of the basis, including the intercept and the trend."""
        diurnal_count = 2 * min(self.diurnal_order, steps_per_day // 2)
        return 2 + 2 * self.annual_order + diurnal_count * (1 + 2 * self.interaction_order)


@dataclass(frozen=True)
class FeatureConfig:
    """The windows, shrinkage and clipping of a `FeaturePipeline`."""

    max_anomaly: float = 10.0
    """In standard deviations. Clipping keeps one outlier from dominating a running mean."""
    low_frequency_window_days: tuple[int, ...] = (20, 90, 365)
    """The boxcar windows whose blend is the low-frequency anomaly."""
    low_frequency_prior_weight: float = 0.3
    """Shrinks that running mean toward zero, more strongly where observations are sparse."""
    season_tracking_window_days: tuple[int, ...] = (4, 12, 30)
    """The windows where the climatology lacks a seasonal cycle, which the mean must then track."""
    volatility_window_days: tuple[int, ...] = (30, 365)
    """The boxcar windows whose blend is the volatility."""
    volatility_prior_weight: float = 0.2
    """Shrinks the volatility toward its climatological value."""
    max_autocorrelation_days: int = 15
    """The age from which an observation has no weight in an imputed value."""
    max_neighbor_residual: float = 5.0
    """In standard deviations. Clipping limits the effect of an outlier at a neighbor."""
    max_model_window_days: int = 30
    """The longest window over which a model may aggregate the features."""
    lookback_margin_days: int = 2
    """Covers the lags and differences that a model takes at the start of its window."""
    warmup_margin_days: int = 18
    """Extends the warm-up, so that the context also covers the windows of the guidance errors."""

    @property
    def lookback_days(self) -> int:
        """How far back a model reads the features, also through imputed values."""
        return (
            self.max_model_window_days + self.max_autocorrelation_days + self.lookback_margin_days
        )

    @property
    def warmup_days(self) -> int:
        """The history that the running means need before the first feature."""
        windows = (
            *self.low_frequency_window_days,
            *self.season_tracking_window_days,
            *self.volatility_window_days,
        )
        return max(windows) + self.warmup_margin_days

    @property
    def context_days(self) -> int:
        """No forecast depends on older observations, so live forecasts and backtests agree."""
        return self.warmup_days + self.lookback_days
