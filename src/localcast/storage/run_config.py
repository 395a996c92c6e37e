"""The `job` directory, in which a run stores its options, input data and report for `update`."""

import io
import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from localcast.core.errors import InputError, make_version_error
from localcast.core.schema import Schema, deserialize, serialize
from localcast.providers.fetch_spec import FetchSpec
from localcast.storage.archive import KEY_COLUMNS

FORMAT_VERSION = 2
"""Format 2 adds `origin.precip_day_ends`, which is None when format 1 is read."""
CONFIG_FILENAME = "job.json"
REPORT_FILENAME = "backtest.html"


@dataclass(frozen=True)
class RunConfig:
    """The options of a run that its updates repeat."""

    origin: FetchSpec | None = None
    data: tuple[str, ...] = ()
    """The absolute paths of the observation files."""
    guidance: tuple[str, ...] = ()
    """The absolute paths of the guidance files."""
    now: bool = False
    """Whether the issue time is the current step, instead of that of the last observation."""
    events: tuple[str, ...] = ()
    rain_classes: dict[str, float] | None = None
    quantiles: tuple[float, ...] = ()
    scenarios: int | None = None
    imperial: bool = False
    verdict: tuple[str, ...] = ()
    """The backtest's skill summary as the report shows it. The last item is its notes."""


class FetchSpecSchema(Schema):
    runtime_type = FetchSpec
    source: str
    site: str
    lat: float
    lon: float
    elevation: float | None = None
    timezone: str = "UTC"
    station: str | None = None
    step: str = "1D"
    day_ends: str | None = None
    precip_day_ends: str | None = None


class RunConfigSchema(Schema):
    runtime_type = RunConfig
    origin: FetchSpecSchema | None = None
    data: tuple[str, ...] = ()
    guidance: tuple[str, ...] = ()
    now: bool = False
    events: tuple[str, ...] = ()
    rain_classes: dict[str, float] | None = None
    quantiles: tuple[float, ...] = ()
    scenarios: int | None = None
    imperial: bool = False
    verdict: tuple[str, ...] = ()


def write_run_config(
    config: RunConfig, tables: dict[str, pd.DataFrame], report_html: str, directory: Path
) -> None:
    """Create `directory`. `tables` are the initial rows of the archive, by table name."""
    directory.mkdir()
    content = {"format_version": FORMAT_VERSION} | serialize(config, {})
    (directory / CONFIG_FILENAME).write_text(json.dumps(content, indent=1), "utf-8")
    (directory / REPORT_FILENAME).write_text(report_html, "utf-8")
    for name, table in tables.items():
        (directory / f"{name}.parquet").write_bytes(table.to_parquet(index=False))


def read_run_config(directory: Path) -> RunConfig:
    """Return the configuration in `directory`, or the default one if that does not exist."""
    if not directory.is_dir():
        return RunConfig()
    try:
        content = json.loads((directory / CONFIG_FILENAME).read_bytes())
        if (version := content.pop("format_version")) <= FORMAT_VERSION:
            return deserialize(RunConfigSchema, content, {})
    except (OSError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{directory} cannot be read ({error}). Delete it and repeat `localcast run`, which "
            "leaves the archive as it is."
        ) from error
    raise make_version_error(str(directory), version, FORMAT_VERSION)


def read_initial_tables(directory: Path) -> dict[str, pd.DataFrame]:
    """Return the `tables` that were passed to `write_run_config`."""
    paths = {name: directory / f"{name}.parquet" for name in KEY_COLUMNS}
    return {
        name: pd.read_parquet(io.BytesIO(path.read_bytes()))
        for name, path in paths.items()
        if path.is_file()
    }
