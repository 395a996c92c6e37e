"""The single-stage commands: `inspect`, `train`, `forecast`, `backtest` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

import localcast
from localcast.api.facade import unwrap_facade
from localcast.cli import options
from localcast.cli.options import (
    DataArgument,
    EventFileOption,
    EventScoresFileOption,
    GuidanceOption,
    ImperialFlag,
    Kwargs,
    ModelArgument,
    OutputDirectoryOption,
    ScoresFileOption,
    TableFileOption,
)
from localcast.cli.output import CommandOutput
from localcast.cli.signatures import add_option_groups, add_scheduler_option
from localcast.core.errors import InputError


@add_option_groups(read_options=options.collect_read_options)
def inspect(data: DataArgument, read_options: Kwargs, out: TableFileOption = None) -> CommandOutput:
    """Show how columns, units and times are parsed, and which values fail quality control."""
    from localcast.cli.reading_results import build_inspect_output

    return build_inspect_output(unwrap_facade(localcast.inspect(data, out, **read_options)))


@add_option_groups(
    read_options=options.collect_read_options, training_options=options.collect_training_options
)
@add_scheduler_option
def train(
    data: DataArgument,
    read_options: Kwargs,
    training_options: Kwargs,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model directory to write.")],
    guidance: GuidanceOption = None,
) -> CommandOutput:
    """Train a model and save it."""
    from localcast.cli.results import build_train_output
    from localcast.io.atomic_write import check_writable
    from localcast.workflows.read import read_optional_guidance

    check_writable(out, [*data, *(guidance or ())])
    observations = localcast.read(data, **read_options)
    parsed_guidance = read_optional_guidance(guidance, unwrap_facade(observations))
    model = localcast.train(observations, guidance=parsed_guidance, **training_options)
    model.save(out)
    model_observations = unwrap_facade(model.read(observations))
    return build_train_output(unwrap_facade(model), model_observations, parsed_guidance, out)


@add_option_groups(
    read_options=options.collect_read_options,
    forecast_options=options.collect_forecast_options,
    event_options=options.collect_event_options,
)
@add_scheduler_option
def forecast(
    model_path: ModelArgument,
    data: DataArgument,
    read_options: Kwargs,
    forecast_options: Kwargs,
    event_options: Kwargs,
    out: TableFileOption = None,
    guidance: GuidanceOption = None,
    chances: EventFileOption = None,
    imperial: ImperialFlag = False,
) -> CommandOutput:
    """Forecast from the latest observations. With --scenarios, --out gets the scenarios."""
    from localcast.cli.results import build_forecast_output

    out = out or (Path("scenarios.csv") if forecast_options["scenarios"] else None)
    _check_output_paths([out], [chances], input_paths=[*data, *(guidance or ())])
    model = localcast.load(model_path)
    observations = model.read(data, **read_options)
    if imperial:
        _check_event_units(model, event_options)
    result = model.forecast(observations, guidance=guidance, **forecast_options, **event_options)
    if out:
        (result.scenarios or result).save(out)
    if chances:
        result.save_events(chances)
    return build_forecast_output(result, out, imperial)


@add_option_groups(
    read_options=options.collect_read_options,
    backtest_options=options.collect_backtest_options,
    event_options=options.collect_event_options,
)
@add_scheduler_option
def backtest(
    model_path: ModelArgument,
    data: DataArgument,
    read_options: Kwargs,
    backtest_options: Kwargs,
    event_options: Kwargs,
    out: TableFileOption = None,
    scores: ScoresFileOption = None,
    guidance: GuidanceOption = None,
    chances: EventFileOption = None,
    event_scores: EventScoresFileOption = None,
    imperial: ImperialFlag = False,
) -> CommandOutput:
    """Forecast from past issue times, and score the forecasts against the baselines."""
    from localcast.cli.results import build_backtest_output

    input_paths = [*data, *(guidance or ())]
    _check_output_paths([out, scores], [chances, event_scores], input_paths)
    model = localcast.load(model_path)
    observations = model.read(data, **read_options)
    if imperial:
        _check_event_units(model, event_options)
    result = model.backtest(observations, guidance=guidance, **backtest_options, **event_options)
    result.verify_events()
    for path, save in (
        (chances, result.save_events),
        (event_scores, result.save_event_scores),
        (scores, result.save_scores),
        (out, result.save),
    ):
        if path:
            save(path)
    return build_backtest_output(result, imperial)


@add_option_groups(
    comparison_options=options.collect_comparison_options,
    read_options=options.collect_read_options,
    training_options=options.collect_training_options,
    backtest_options=options.collect_backtest_options,
)
@add_scheduler_option
def compare(
    data: DataArgument,
    comparison_options: Kwargs,
    read_options: Kwargs,
    training_options: Kwargs,
    backtest_options: Kwargs,
    out: OutputDirectoryOption = None,
    imperial: ImperialFlag = False,
) -> CommandOutput:
    """Train each cell as SISO and MIMO with several seeds, and report which is best."""
    from localcast.cli.results import build_comparison_output
    from localcast.storage import run_directory

    observations = localcast.read(data, **read_options)
    output_directory = out or run_directory.derive_directory_from_inputs(observations.paths)
    kwargs = comparison_options | training_options | backtest_options
    result = localcast.compare(observations, output_directory, imperial=imperial, **kwargs)
    return build_comparison_output(result, unwrap_facade(observations), output_directory, imperial)


def _check_output_paths(
    any_format_paths: list[Path | None],
    table_only_paths: list[Path | None],
    input_paths: list[Path],
) -> None:
    """Raise `InputError` if an output is repeated, is an input or has an unsupported format."""
    from localcast.io.export.table_writer import check_destination

    output_paths = [path for path in any_format_paths + table_only_paths if path]
    resolved_paths = [path.resolve() for path in output_paths]
    for path in output_paths:
        if resolved_paths.count(path.resolve()) > 1:
            raise InputError(f"Two outputs are both {path}. Give each a file of its own.")
        check_destination(path, input_paths, allow_datasets=path in any_format_paths)


def _check_event_units(model: "localcast.Model", event_options: Kwargs) -> None:
    """Raise `InputError` for a threshold without a unit, which is ambiguous with `--imperial`."""
    from localcast.inference.event_selection import EventRequest

    event_request = EventRequest(event_options["events"], event_options["rain_classes"])
    event_request.validate_units(unwrap_facade(model).pipeline.task)
