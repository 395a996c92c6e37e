"""The default configuration, and those that reproduce four published forecasting models."""

from dataclasses import dataclass, field
from typing import Any, Literal

DEFAULT_PRESET_NAME = "default"
"""The preset name that selects localcast's default model."""
COMPARISON_RNN_TYPES = ("rnn", "gru", "lstm", "cnn-lstm")
"""The RNN types that `compare` evaluates, unless the preset lists others."""


@dataclass(frozen=True)
class PresetConfig:
    """A named model configuration. The defaults are those of localcast's default model."""

    model_type: str = "residual_rnn"
    """The tag of the model class in `localcast.models.registry`."""
    citation: str | None = None
    step: str | None = None
    """The time step to which finer data is resampled. None keeps the data's."""
    targets: tuple[tuple[str, ...], ...] | None = None
    """The candidate variables of each target, by preference. None selects the default targets."""
    inputs: tuple[tuple[str, ...], ...] | None = None
    """Likewise for the covariates. None selects every usable variable."""
    default_settings: dict[str, Any] = field(default_factory=dict)
    """The values of the `Settings` fields that the user leaves at None."""
    score_columns: tuple[str, ...] = ()
    """The columns of the scores table that the publication reports."""
    score_dimension: Literal["site", "lead"] = "site"
    """The dimension by which the publication groups its scores."""
    scaler: Literal["min-max", "z-score"] = "min-max"
    pools_sites: bool = False
    """Whether all sites share one network, with hour, day of year and coordinates as inputs."""
    test_fraction: float | None = None
    scores_in_sample: bool = False
    """Whether the publication reports scores on its training data."""
    plots_in_sample: bool = False
    """Whether the publication also plots predictions against observations in-sample."""
    comparison_rnn_types: tuple[str, ...] = COMPARISON_RNN_TYPES
    """The RNN types that `compare` evaluates within this preset."""


DEFAULT_PRESET = PresetConfig()
PRESETS = {
    "himalaya": PresetConfig(
        model_type="window_rnn",
        citation="Bukhari and Ogudo 2025, PeerJ Computer Science 11:e3012",
        step="1D",
        inputs=(),
        default_settings={
            "cell": "rnn",
            "mode": "siso",
            "window": 30,
            "horizon": 7,
            "width": 64,
            "batch_size": 64,
            "epochs": 50,
            "early_stopping": 5,
        },
        score_columns=("rmse", "mae", "mse"),
        comparison_rnn_types=("rnn", "lstm"),
    ),
    "univariate": PresetConfig(
        model_type="window_rnn",
        citation='GeeksforGeeks, "Predicting Weather Using LSTM"',
        step="1D",
        targets=(("temp",),),
        inputs=(),
        default_settings={
            "cell": "relu-lstm",
            "mode": "siso",
            "window": 7,
            "horizon": 1,
            "width": 50,
            "batch_size": 16,
            "epochs": 20,
        },
        score_columns=("rmse", "mae", "mse"),
        scores_in_sample=True,
        plots_in_sample=True,
        comparison_rnn_types=("relu-lstm", *COMPARISON_RNN_TYPES),
    ),
    "multivariate": PresetConfig(
        model_type="window_rnn",
        citation='"Multivariate Time Series Forecasting with LSTMs in Keras"',
        step="1D",
        targets=(("temp",),),
        inputs=(("humidity",), ("wind_speed",), ("pressure", "station_pressure")),
        default_settings={
            "cell": "lstm",
            "window": 20,
            "horizon": 1,
            "width": 100,
            "dropout": 0.2,
            "batch_size": 16,
            "epochs": 30,
        },
        score_columns=("mse", "mae", "r2"),
        test_fraction=0.15,
        plots_in_sample=True,
    ),
    "era5": PresetConfig(
        model_type="window_rnn",
        citation="the model card of hersxy/era5-t2m-lstm on Hugging Face",
        step="1h",
        targets=(("temp", "skin_temp"),),
        inputs=(),
        default_settings={
            "cell": "lstm",
            "window": 72,
            "horizon": 24,
            "layers": 2,
            "width": 128,
            "dropout": 0.1,
            "batch_size": 256,
            "epochs": 20,
            "early_stopping": 2,
        },
        score_columns=("rmse", "mae", "skill_persistence"),
        score_dimension="lead",
        scaler="z-score",
        pools_sites=True,
    ),
}
