"""The `fetch` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from localcast.api.facade import unwrap_facade
from localcast.cli.output import CommandOutput

FETCH_CONTEXT_SETTINGS = {"ignore_unknown_options": True}
"""Without these, Click parses a negative latitude as an unknown option."""


def _make_option(metavar: str, description: str) -> Any:
    return Option(metavar=metavar, help=description, show_default=False)


def fetch(
    place: Annotated[
        str,
        Argument(
            metavar="PLACE",
            help='A name such as "Srinagar, India", LAT,LON, or a GHCN station id.',
            show_default=False,
        ),
    ],
    out: Annotated[
        Path, _make_option("FILE", "The file to write: .csv, .xlsx, .parquet, .nc or .zarr.")
    ],
    guidance: Annotated[
        Path | None,
        _make_option("FILE", "Also write a weather model's past and current forecasts."),
    ] = None,
    source: Annotated[
        str | None,
        _make_option(
            "NAME", "open-meteo, nasa-power or noaa. Default: open-meteo, or noaa for an id."
        ),
    ] = None,
    match: Annotated[
        int | None, _make_option("N", "Which geocoding result to use. Default: 1.")
    ] = None,
    position: Annotated[
        str | None, _make_option("LAT,LON", "Override the listed position of the station or name.")
    ] = None,
    start: Annotated[
        str | None,
        _make_option(
            "DATE", "The first date. Default: 20 years ago; 30 for a station, 5 if hourly."
        ),
    ] = None,
    end: Annotated[
        str | None, _make_option("DATE", "The last date. Default: the latest available.")
    ] = None,
    guidance_start: Annotated[
        str | None, _make_option("DATE", "The first date of the guidance. Default: --start.")
    ] = None,
    step: Annotated[
        str | None, _make_option("SPAN", "The time step: 1D (default), or 1h from Open-Meteo.")
    ] = None,
    timezone: Annotated[
        str | None, _make_option("ZONE", "The time zone of daily values. Default: the local one.")
    ] = None,
    day_ends: Annotated[
        str | None,
        _make_option("HH:MM", "When a day ends. Default: midnight, or the station's time."),
    ] = None,
    site: Annotated[
        str | None, _make_option("NAME", "The site name. Default: the name of PLACE.")
    ] = None,
) -> CommandOutput:
    """Download past observations for a location, and optionally guidance."""
    from localcast.api import fetching
    from localcast.cli.reading_results import build_fetch_output

    fetched = fetching.fetch(
        place,
        out,
        source=source,
        start=start,
        end=end,
        step=step,
        timezone=timezone,
        day_ends=day_ends,
        site=site,
        match=match,
        position=position,
        guidance=guidance or False,
        guidance_start=guidance_start,
    )
    return build_fetch_output(unwrap_facade(fetched), out, guidance)
