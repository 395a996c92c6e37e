"""The public `Model` object, and the functions that train and load one."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from localcast.api.backtests import Backtest
from localcast.api.context import open_default_context
from localcast.api.data import DataInput, ReadKwargs, parse_data_argument, parse_read_options, read
from localcast.api.facade import Facade, unwrap_facade
from localcast.api.forecasts import Forecast
from localcast.api.observations import Observations
from localcast.core.config import SETTING_CHOICES, Settings
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.presets import DEFAULT_PRESET_NAME
from localcast.data.guidance import GuidanceDataset
from localcast.events.catalog import RainClassOverrides
from localcast.inference.event_selection import EventExpressions, EventRequest
from localcast.inference.model_artifact import ModelArtifact
from localcast.io.time_arguments import TimeLike
from localcast.reporting.messages.style import PYTHON_STYLE
from localcast.reporting.text import sections
from localcast.reporting.text.terminal import render_text_sections
from localcast.storage import hub, settings_file
from localcast.training.plan import plan_training
from localcast.workflows.backtesting.backtest import run_backtest
from localcast.workflows.backtesting.events import verify_backtest_events
from localcast.workflows.forecast import (
    ForecastOptions,
    QuantilesLike,
    parse_percentiles,
    run_forecast,
)
from localcast.workflows.model_files import load_model, save_model
from localcast.workflows.read import PathName, read_for_model, read_optional_guidance
from localcast.workflows.train import run_training


class TrainKwargs(TypedDict, total=False):
    """The training options as keyword arguments. `Settings` documents them."""

    targets: str | Sequence[str] | None
    inputs: str | Sequence[str] | None
    horizon: int | None
    train_end: TimeLike | None
    validation_end: TimeLike | None
    seed: int | None
    preset: str | None
    cell: str | None
    mode: str | None
    window: int | None
    layers: int | None
    width: int | None
    dropout: float | None
    epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    ensemble: int | None
    early_stopping: int | None
    model_type: str | None
    device: str | None
    config: PathName | None


class Model(Facade[ModelArtifact]):
    """A trained model. Get one from `train` or `load`."""

    @property
    def settings(self) -> Settings:
        """The training options, with every default resolved."""
        return self._wrapped.settings

    @property
    def sites(self) -> tuple[str, ...]:
        """The sites that the model was trained on."""
        return self._wrapped.pipeline.site_names

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """The training data and the caveats of this model, as codes with parameters."""
        return tuple(self._wrapped.describe_provenance())

    def read(self, data: DataInput, **options: Unpack[ReadKwargs]) -> Observations:
        """Read `data` with the reading options of the training data, overridden by `options`."""
        source, overrides = parse_data_argument(data), parse_read_options(options)
        with open_default_context() as context:
            return Observations(read_for_model(self._wrapped, source, overrides, context))

    def forecast(
        self,
        data: DataInput,
        *,
        guidance: DataInput | GuidanceDataset | None = None,
        at: TimeLike | None = None,
        quantiles: QuantilesLike = None,
        events: EventExpressions = None,
        rain_classes: RainClassOverrides = None,
        scenarios: int | None = None,
    ) -> Forecast:
        """Forecast from the last observation, or from the issue time `at`, which may be "now".

        `quantiles` are percentages to compute in addition to the deciles. `events` are names such
        as "frost" or expressions such as "sum(precip[1:3]) >= 20". `scenarios` is a number of
        sample paths.
        """
        percentiles = parse_percentiles(quantiles)
        options = ForecastOptions(at, percentiles, EventRequest(events, rain_classes), scenarios)
        with open_default_context() as context:
            observations = unwrap_facade(self.read(data))
            runs = read_optional_guidance(parse_data_argument(guidance), observations)
            return Forecast(run_forecast(self._wrapped, observations, runs, options, context))

    def backtest(
        self,
        data: DataInput,
        *,
        guidance: DataInput | GuidanceDataset | None = None,
        start: TimeLike | None = None,
        every: int | None = None,
        delay: int = 0,
        events: EventExpressions = None,
        rain_classes: RainClassOverrides = None,
    ) -> Backtest:
        """Forecast from issue times `every` steps apart, beginning at `start`, and score them.

        Each forecast is made without the last `delay` steps of observations.
        """
        artifact = self._wrapped
        parsed_events = EventRequest(events, rain_classes).resolve_for_pipeline(artifact.pipeline)
        with open_default_context() as context:
            observations = unwrap_facade(self.read(data))
            runs = read_optional_guidance(parse_data_argument(guidance), observations)
            result = run_backtest(
                artifact, observations, runs, start, every, delay, parsed_events, context
            )
            if events is not None or rain_classes:
                result = verify_backtest_events(result, context)
        return Backtest(result)

    def save(self, folder: PathName) -> None:
        """Write the model directory `folder` atomically."""
        save_model(self._wrapped, Path(folder))

    def to_text(self, observations: Observations | None = None) -> str:
        """Describe the model, its training data, and the test period within `observations`."""
        dataset = None if observations is None else unwrap_facade(self.read(observations))
        return render_text_sections(
            sections.build_model_sections(self._wrapped, dataset, PYTHON_STYLE)
        )

    def __repr__(self) -> str:
        return self.to_text()


def train(
    data: DataInput,
    *,
    guidance: DataInput | GuidanceDataset | None = None,
    **options: Unpack[TrainKwargs],
) -> Model:
    """Train a model. Without `validation_end`, the end of `data` is held out for `backtest`."""
    settings, device = parse_training_options(options)
    with open_default_context() as context:
        observations = unwrap_facade(read(data))
        runs = read_optional_guidance(parse_data_argument(guidance), observations)
        return Model(run_training(plan_training(observations, settings, runs), device, context))


def parse_training_options(options: TrainKwargs) -> tuple[Settings, str]:
    """Return the settings and the device. Explicit options override those of a `config` file."""
    if unknown_keys := options.keys() - TrainKwargs.__optional_keys__:
        message = f"Unexpected keyword argument {min(unknown_keys)!r}"
        if min(unknown_keys) in ReadKwargs.__optional_keys__:
            message += ". Give it to `read`, and pass on the result"
        raise TypeError(message)
    values: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if "config" in values:
        values = settings_file.read_settings_file(Path(values.pop("config"))) | values
    for key in values.keys() & {"targets", "inputs"}:
        values[key] = parse_name_list(key, values[key])
    for key in values.keys() & {"train_end", "validation_end"}:
        values[key] = str(values[key])
    for key in values.keys() & {*SETTING_CHOICES, "device"}:
        values[key] = str(values[key]).strip().lower()
    if values.get("preset") == DEFAULT_PRESET_NAME:
        del values["preset"]
    device = values.pop("device", "auto")
    return Settings(**values), device


def parse_name_list(option_name: str, value: object) -> tuple[str, ...]:
    """Return the names in an iterable of strings, or in comma-separated text."""
    items = value.split(",") if isinstance(value, str) else value
    names: list[Any] = list(items) if isinstance(items, Iterable) else [items]
    if not all(isinstance(name, str) for name in names):
        raise InputError(Option(option_name), f" takes names, such as a,b, not {value}.")
    return tuple(name.strip() for name in names if name.strip())


def load(folder: PathName) -> Model:
    """Load a model directory, a run directory, or `hf://owner/name` from the Hugging Face Hub."""
    is_hub_url = str(folder).startswith(hub.HUB_URI_SCHEME)
    return Model(load_model(hub.download_model(str(folder)) if is_hub_url else Path(folder)))
