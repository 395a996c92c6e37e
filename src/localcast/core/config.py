"""Reading options and training settings, as JSON values that a model directory stores."""

from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Self

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.presets import COMPARISON_RNN_TYPES, DEFAULT_PRESET, PRESETS, PresetConfig


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading input files. A field left at its default is inferred from the data."""

    columns: dict[str, str] = field(default_factory=dict)
    """The variable of each column name in the file."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit of each variable in the file."""
    variables: tuple[str, ...] = ()
    """The variable of a table that does not name it: one for all files, or one per file."""
    site: str | None = None
    timezone: str | None = None
    step: str | None = None
    day_ends: str | None = None
    """The local time, as HH:MM, at which a day that is aggregated from sub-daily values ends."""
    day_first: bool | None = None
    box: tuple[float, ...] | None = None
    """The south, west, north and east bounds of the grid cells to keep, in degrees."""
    point: tuple[float, ...] | None = None
    """The latitude and longitude of the single grid cell to keep."""
    position: tuple[float, ...] | None = None
    """The latitude and longitude of a single site."""
    elevation: float | None = None
    """The elevation of a single site, in metres."""
    accumulation: str | None = None
    """The period that each precipitation value covers."""
    encoding: str | None = None
    """The encoding of text files."""
    inferred_schema: dict[str, Any] = field(default_factory=dict)
    """The schema inferred from the training data, for later files too short to infer it from."""


RNN_TYPES = (*COMPARISON_RNN_TYPES, "relu-lstm")
MODES = ("siso", "mimo")
DEVICES = ("auto", "cpu", "cuda")
SETTING_CHOICES = {"preset": tuple(PRESETS), "cell": RNN_TYPES, "mode": MODES}
INTEGER_BOUNDS = {
    "horizon": (1, 1000),
    "seed": (0, 2**32 - 1),
    "window": (1, 1000),
    "layers": (1, 8),
    "width": (1, 1024),
    "epochs": (1, 1000),
    "batch_size": (1, 4096),
    "ensemble": (1, 32),
    "early_stopping": (0, 1000),
}
FLOAT_BOUNDS = {"dropout": (0, 0.9), "learning_rate": (1e-6, 1)}


@dataclass(frozen=True)
class Settings:
    """Training settings. A field left at None comes from the preset, or is derived from the data.

    The field names are the public option names.
    """

    targets: tuple[str, ...] | None = None
    inputs: tuple[str, ...] | None = None
    horizon: int | None = None
    train_end: str | None = None
    validation_end: str | None = None
    seed: int = 0
    preset: str | None = None
    cell: str | None = None
    mode: str | None = None
    """SISO trains one univariate model per target. MIMO trains one model for all targets."""
    window: int | None = None
    """The RNN's input length in steps. For the default model, it is the minimum input length."""
    layers: int | None = None
    width: int | None = None
    dropout: float | None = None
    epochs: int | None = None
    """If None, the default model derives its number of updates from the size of the data."""
    batch_size: int | None = None
    learning_rate: float | None = None
    ensemble: int | None = None
    early_stopping: int | None = None
    """The number of epochs without held-out improvement that stops training. 0 disables it."""
    model_type: str | None = None
    """The tag of a registered model class. None is the preset's."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:
                continue
            if name in SETTING_CHOICES:
                validate_choice(name, value, SETTING_CHOICES[name])
            elif name in INTEGER_BOUNDS:
                validate_integer(name, value, *INTEGER_BOUNDS[name])
                object.__setattr__(self, name, int(value))  # Torch rejects NumPy integers.
            elif name in FLOAT_BOUNDS:
                _validate_float(name, value, *FLOAT_BOUNDS[name])
                object.__setattr__(self, name, float(value))

    @property
    def preset_config(self) -> PresetConfig:
        return PRESETS[self.preset] if self.preset else DEFAULT_PRESET

    def apply_defaults(self, defaults: dict[str, Any]) -> Self:
        """Return a copy in which each field that is None has its value from `defaults`."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **unset)


@dataclass(frozen=True)
class NetworkConfig:
    """The resolved hyperparameters of a network. Each field has its name from `Settings`."""

    seed: int
    cell: str
    window: int
    layers: int
    width: int
    dropout: float
    epochs: int | None
    batch_size: int
    learning_rate: float
    ensemble: int
    early_stopping: int

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Select the hyperparameters from `settings`, whose defaults must have been applied."""
        return cls(**{item.name: getattr(settings, item.name) for item in fields(cls)})


def validate_integer(option: str, value: object, minimum: int, maximum: int) -> None:
    """Raise `InputError` unless `value` is an integer in [`minimum`, `maximum`].

    `option` is the Python keyword that the message names.
    """
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= maximum
    ):
        raise InputError(
            Option(option),
            f" must be a whole number from {minimum} to {maximum}, not {_format_value(value)}.",
        )


def _validate_float(option: str, value: object, minimum: float, maximum: float) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Real)
        or not minimum <= float(value) <= maximum
    ):
        raise InputError(
            Option(option),
            f" must be a number from {minimum:g} to {maximum:g}, not {_format_value(value)}.",
        )


def validate_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if value not in choices:
        raise InputError(Option(option), f" must be one of {', '.join(choices)}, not {value}.")


def _format_value(value: object) -> str:
    return f"the text {value!r}" if isinstance(value, str) else str(value)
