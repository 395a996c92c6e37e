"""The commands that write a run directory: `demo`, `run` and `update`."""

from pathlib import Path
from typing import Annotated

import typer

import localcast
from localcast.cli import options
from localcast.cli.options import (
    GuidanceOption,
    ImperialFlag,
    Kwargs,
    OptionalDataArgument,
    OutputDirectoryOption,
)
from localcast.cli.output import CommandOutput
from localcast.cli.signatures import add_option_groups, add_scheduler_option
from localcast.core.errors import InputError


def demo(out: OutputDirectoryOption = None, imperial: ImperialFlag = False) -> CommandOutput:
    """Run on the bundled Seattle observations (NOAA, 2012 to 2015). Works offline."""
    from localcast.cli.results import build_run_output

    return build_run_output(localcast.demo(out, imperial=imperial))


@add_option_groups(
    location_options=options.collect_location_options,
    read_options=options.collect_read_options,
    training_options=options.collect_training_options,
)
@add_option_groups(
    forecast_options=options.collect_forecast_options,
    event_options=options.collect_event_options,
    backtest_options=options.collect_backtest_options,
)
@add_scheduler_option
def run(
    location_options: Kwargs,
    read_options: Kwargs,
    training_options: Kwargs,
    forecast_options: Kwargs,
    event_options: Kwargs,
    backtest_options: Kwargs,
    data: OptionalDataArgument = None,
    out: OutputDirectoryOption = None,
    guidance: GuidanceOption = None,
    imperial: ImperialFlag = False,
) -> CommandOutput:
    """Read or fetch observations, train, backtest and forecast, and write a report."""
    from localcast.cli.results import build_run_output

    input_options: Kwargs
    if data and not location_options:
        input_options = {"data": localcast.read(data, **read_options)}
    elif "place" in location_options and not data:
        from localcast.providers.spec_resolution import FetchOptions
        from localcast.workflows.fetch import FetchRequest

        fetch_options = {
            name: read_options.pop(name)
            for name in ("site", "timezone", "step", "day_ends", "position")
        }
        if any(value is not None for value in read_options.values()):
            raise InputError(
                "Of the reading options, --place takes --site, --timezone, --step, --day-ends "
                "and --position."
            )
        place = location_options.pop("place")
        input_options = {
            "place": FetchRequest(place, FetchOptions(**location_options, **fetch_options))
        }
    else:
        raise InputError(
            "Give either files of observations or --place, which --source and --match go with."
        )
    kwargs = input_options | training_options | forecast_options | event_options | backtest_options
    return build_run_output(localcast.run(out=out, guidance=guidance, imperial=imperial, **kwargs))


@add_option_groups(
    read_options=options.collect_read_options, event_options=options.collect_event_options
)
def update(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The directory of a run.")],
    read_options: Kwargs,
    event_options: Kwargs,
    data: OptionalDataArgument = None,
    guidance: GuidanceOption = None,
    at: Annotated[str | None, typer.Option(metavar="TIME|now", help="The issue time.")] = None,
    retrain: Annotated[
        bool, typer.Option("--retrain", help="Retrain on all observations before forecasting.")
    ] = False,
    retrain_on_drift: Annotated[
        bool,
        typer.Option("--retrain-on-drift", help="Retrain if a baseline has recently done better."),
    ] = False,
    imperial: ImperialFlag = False,
) -> CommandOutput:
    """Run the daily job: add new observations, forecast, and score the earlier forecasts."""
    from localcast.cli.results import build_update_output

    result = localcast.update(
        directory,
        data or None,
        guidance=guidance,
        at=at,
        retrain=retrain,
        retrain_on_drift=retrain_on_drift,
        imperial=imperial,
        **event_options,
        **read_options,
    )
    return build_update_output(result)
