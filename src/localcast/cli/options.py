"""Options that several commands share.

Each `collect_*_options` function declares a group of options, and converts their values to keyword
arguments of the Python API. The name of each parameter is the name of its flag.
"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from localcast.core.config import DEVICES, MODES, RNN_TYPES
from localcast.core.errors import InputError
from localcast.core.presets import DEFAULT_PRESET_NAME, PRESETS

Kwargs = dict[str, Any]
DataArgument = Annotated[
    list[Path], Argument(metavar="DATA", help="Files of observations.", show_default=False)
]
OptionalDataArgument = Annotated[
    list[Path] | None,
    Argument(metavar="[DATA]...", help="Files of observations.", show_default=False),
]
ModelArgument = Annotated[
    str,
    Argument(
        metavar="MODEL",
        help="A directory that train or run wrote, or hf://owner/name.",
        show_default=False,
    ),
]
OutputDirectoryOption = Annotated[Path | None, Option(metavar="DIR", help="The output directory.")]
TableFileOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the table: .csv, .xlsx, .parquet, .nc or .zarr."),
]
ScoresFileOption = Annotated[
    Path | None, Option(metavar="FILE", help="Write the scores, in any of the same formats.")
]
EventFileOption = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write the event probabilities.", rich_help_panel="Events"),
]
EventScoresFileOption = Annotated[
    Path | None, Option(metavar="FILE", help="Write the event scores.", rich_help_panel="Events")
]
GuidanceOption = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Weather model (NWP) forecasts to post-process. Repeatable."),
]
SchedulerOption = Annotated[
    str | None, Option(metavar="ADDRESS", help="The Dask scheduler to distribute the work on.")
]
ImperialFlag = Annotated[
    bool, Option("--imperial", help="Show °F and inches. Tables on disk stay metric.")
]


def _make_option(panel: str, metavar: str, description: str, *flags: str) -> Any:
    return Option(
        *flags, metavar=metavar, help=description, rich_help_panel=panel, show_default=False
    )


def collect_read_options(
    column: Annotated[
        list[str] | None,
        _make_option("Reading", "NAME=VARIABLE", "Map a column to a variable. Repeatable."),
    ] = None,
    unit: Annotated[
        list[str] | None,
        _make_option("Reading", "VARIABLE=UNIT", "Set a unit, such as tmax=degF. Repeatable."),
    ] = None,
    variable: Annotated[
        list[str] | None,
        _make_option("Reading", "NAME", "The variable of a file that names none; one per file."),
    ] = None,
    site: Annotated[str | None, _make_option("Reading", "NAME", "The site name.")] = None,
    timezone: Annotated[
        str | None,
        _make_option("Reading", "ZONE", "The time zone of the file, such as Asia/Kolkata."),
    ] = None,
    step: Annotated[
        str | None, _make_option("Reading", "SPAN", "The time step, such as 1D or 3h.")
    ] = None,
    day_ends: Annotated[
        str | None, _make_option("Reading", "HH:MM", "When a day built from sub-daily data ends.")
    ] = None,
    day_first: Annotated[
        bool | None,
        _make_option(
            "Reading", "", "How to parse dates like 01/02/2024.", "--day-first/--month-first"
        ),
    ] = None,
    box: Annotated[
        str | None,
        _make_option("Reading", "S,W,N,E", "Select the grid cells in this bounding box."),
    ] = None,
    point: Annotated[
        str | None,
        _make_option("Reading", "LAT,LON", "Select the grid cell nearest to this point."),
    ] = None,
    position: Annotated[
        str | None, _make_option("Reading", "LAT,LON", "The position of a single site.")
    ] = None,
    elevation: Annotated[
        float | None, _make_option("Reading", "M", "Its elevation in metres.")
    ] = None,
    accumulation: Annotated[
        str | None,
        _make_option(
            "Reading", "KIND", "How rain is accumulated: step, rate, daily, running, metar, 24h."
        ),
    ] = None,
    encoding: Annotated[
        str | None,
        _make_option("Reading", "NAME", "The encoding of text files, such as cp1251 or gbk."),
    ] = None,
) -> Kwargs:
    return {
        "columns": _parse_pairs("--column", column, '"Max temp=tmax"'),
        "units": _parse_pairs("--unit", unit, "tmax=degF"),
        "variable": variable,
        "site": site,
        "timezone": timezone,
        "step": step,
        "day_ends": day_ends,
        "day_first": day_first,
        "box": box,
        "point": point,
        "position": position,
        "elevation": elevation,
        "accumulation": accumulation,
        "encoding": encoding,
    }


def collect_location_options(
    place: Annotated[
        str | None,
        _make_option(
            "Place", "PLACE", "Fetch observations and guidance for PLACE instead of reading DATA."
        ),
    ] = None,
    source: Annotated[
        str | None, _make_option("Place", "NAME", "The provider: open-meteo, nasa-power or noaa.")
    ] = None,
    match: Annotated[
        int | None, _make_option("Place", "N", "Which geocoding result to use.")
    ] = None,
) -> Kwargs:
    return {name: value for name, value in locals().items() if value is not None}


def collect_training_options(
    targets: Annotated[
        str | None,
        _make_option(
            "Training", "A,B", "The variables to forecast. Default: temperatures and rain."
        ),
    ] = None,
    inputs: Annotated[
        str | None,
        _make_option("Training", "A,B", "Additional predictors. Default: all known variables."),
    ] = None,
    horizon: Annotated[
        int | None,
        _make_option("Training", "STEPS", "The longest lead. Default: 7 days, or 24 hours."),
    ] = None,
    train_end: Annotated[
        str | None, _make_option("Training", "TIME", "The end of the training period.")
    ] = None,
    validation_end: Annotated[
        str | None,
        _make_option("Training", "TIME", "The end of validation. Later data is not trained on."),
    ] = None,
    seed: Annotated[
        int | None, _make_option("Training", "N", "The random seed. Equal seeds give equal models.")
    ] = None,
    preset: Annotated[
        str | None, _make_option("Training", "NAME", f"A published system: {', '.join(PRESETS)}.")
    ] = None,
    model_type: Annotated[
        str | None,
        _make_option("Training", "NAME", "The model class, such as ridge. Default: residual_rnn."),
    ] = None,
    config: Annotated[
        Path | None,
        _make_option("Training", "FILE", "Training and network options in a TOML file."),
    ] = None,
    cell: Annotated[
        str | None, _make_option("Network", "NAME", f"The recurrent cell: {', '.join(RNN_TYPES)}.")
    ] = None,
    mode: Annotated[
        str | None,
        _make_option(
            "Network", "|".join(MODES), "A univariate model per target, or one multivariate model."
        ),
    ] = None,
    window: Annotated[
        int | None, _make_option("Network", "STEPS", "The length of the input sequence.")
    ] = None,
    layers: Annotated[
        int | None, _make_option("Network", "N", "The number of recurrent layers.")
    ] = None,
    width: Annotated[int | None, _make_option("Network", "N", "Hidden units per layer.")] = None,
    dropout: Annotated[
        float | None, _make_option("Network", "SHARE", "The dropout rate after each layer.")
    ] = None,
    epochs: Annotated[
        int | None, _make_option("Network", "N", "Passes over the training data.")
    ] = None,
    batch_size: Annotated[int | None, _make_option("Network", "N", "Sequences per batch.")] = None,
    learning_rate: Annotated[
        float | None, _make_option("Network", "RATE", "The optimiser's learning rate.")
    ] = None,
    ensemble: Annotated[
        int | None, _make_option("Network", "N", "The number of networks to average.")
    ] = None,
    early_stopping: Annotated[
        int | None,
        _make_option(
            "Network",
            "EPOCHS",
            "Stop after this many epochs without improvement, and keep the best weights. 0 is off.",
        ),
    ] = None,
    device: Annotated[
        str | None, _make_option("Training", "|".join(DEVICES), "The device to train on.")
    ] = None,
) -> Kwargs:
    return dict(locals())


def collect_comparison_options(
    presets: Annotated[
        str | None,
        _make_option(
            "Comparison",
            "A,B",
            f"The presets to compare; {DEFAULT_PRESET_NAME} is the default model.",
        ),
    ] = None,
    cells: Annotated[str | None, _make_option("Comparison", "A,B", "The cells to compare.")] = None,
    modes: Annotated[
        str | None, _make_option("Comparison", "A,B", "The modes to compare. Default: siso,mimo.")
    ] = None,
    seeds: Annotated[int, _make_option("Comparison", "N", "Seeds per candidate. Default: 3.")] = 3,
) -> Kwargs:
    return dict(locals())


def collect_forecast_options(
    at: Annotated[
        str | None,
        _make_option("Forecast", "TIME|now", "The issue time. Default: the last observation."),
    ] = None,
    quantiles: Annotated[
        str, _make_option("Forecast", "5,95", "Percentiles to add to the deciles.")
    ] = "",
    scenarios: Annotated[
        int | None, _make_option("Forecast", "N", "The number of trajectories to sample.")
    ] = None,
) -> Kwargs:
    return dict(locals())


def collect_event_options(
    event: Annotated[
        list[str] | None,
        _make_option(
            "Events",
            "EXPR",
            'A name such as frost, or an expression such as "tmin < 0". Repeatable.',
        ),
    ] = None,
    rain_classes: Annotated[
        str | None,
        _make_option(
            "Events", "NAME=AMOUNT,...", "Lower bounds of rain classes, such as heavy=50."
        ),
    ] = None,
) -> Kwargs:
    return {"events": event, "rain_classes": rain_classes}


def collect_backtest_options(
    start: Annotated[
        str | None,
        _make_option("Backtest", "TIME", "The first issue time. Default: the end of validation."),
    ] = None,
    every: Annotated[
        int | None, _make_option("Backtest", "STEPS", "Steps between issue times.")
    ] = None,
    delay: Annotated[
        int | None, _make_option("Backtest", "STEPS", "Steps of recent observations to withhold.")
    ] = None,
) -> Kwargs:
    return {name: value for name, value in locals().items() if value is not None}


def _parse_pairs(flag: str, arguments: list[str] | None, example: str) -> dict[str, str] | None:
    """Parse the KEY=VALUE `arguments` of a repeatable `flag`, or return None if it has none."""
    pairs = {}
    for argument in arguments or ():
        key, _, value = (part.strip() for part in argument.rpartition("="))
        if not (key and value):
            raise InputError(f"{flag} takes a pair such as {example}, not {argument!r}.")
        pairs[key] = value
    return pairs or None
