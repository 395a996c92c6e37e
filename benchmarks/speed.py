"""Measure the time and peak memory of every command and its Python call, as the input grows.

The data is synthetic, so this is no evidence of accuracy. A command is timed from start to exit.
The Python calls share one process, which has imported localcast and has read the data once.
`fetch` is served by the tests' mock services, whose processing is included in its time.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import synthetic_data
from process_cost import measure_process

SCRIPT = Path(__file__).resolve()


@dataclass(frozen=True)
class BenchmarkCase:
    site_count: int
    year_count: int
    data_format: str = "daily"
    """One of daily or hourly (one file), monthly (daily data, a file per month), grid, fetched."""
    horizon: int | None = None


CASES = {
    "small": BenchmarkCase(1, 3),
    "rows": BenchmarkCase(1, 30),
    "files": BenchmarkCase(1, 30, "monthly"),
    "horizon": BenchmarkCase(1, 30, horizon=70),
    "large": BenchmarkCase(50, 30),
    "sites": BenchmarkCase(500, 30),
    "hourly": BenchmarkCase(3, 2, "hourly"),
    "hourly-sites": BenchmarkCase(30, 2, "hourly"),
    "grid": BenchmarkCase(5 * 5, 2, "grid"),
    "grid-cells": BenchmarkCase(16 * 16, 2, "grid"),
    "fetch": BenchmarkCase(1, 2, "fetched"),
    "fetch-years": BenchmarkCase(1, 20, "fetched"),
}
BenchmarkStep = tuple[str, Callable[[], object]]
"""A command line, and the equivalent Python call."""


def write_data(case: BenchmarkCase, directory: Path) -> None:
    """Write the directory `data` and, for stations, one file for each of two later days."""
    if case.data_format == "grid":
        synthetic_data.write_grid(
            *[round(case.site_count**0.5)] * 2, case.year_count, directory / "data"
        )
        return
    table = synthetic_data.make_station_observations(
        case.site_count, case.year_count, case.data_format == "hourly"
    )
    for index, day in enumerate(("2025-12-30", "2025-12-31")):
        rows = table[table["time"].dt.normalize() == day]
        rows.to_csv(directory / f"day{index}.csv", index=False)
    table = table[table["time"] < "2025-12-30"]
    (directory / "data").mkdir()
    months = table["time"].dt.to_period("M")
    for name, rows in table.groupby(months) if case.data_format == "monthly" else [("all", table)]:
        rows.to_csv(directory / "data" / f"{name}.csv", index=False)


def build_steps(case: BenchmarkCase) -> dict[str, BenchmarkStep]:
    """Return the steps in execution order, since later steps use the outputs of earlier ones."""
    import localcast

    if case.data_format == "fetched":
        period = {"start": f"{2025 - case.year_count}", "end": "2024"}
        command = "fetch Srinagar --out fetched.csv --start {start} --end {end}".format(**period)
        return {"fetch": (command, lambda: localcast.fetch("Srinagar", **period))}
    state, horizon = {}, case.horizon
    horizon_option = f" --horizon {horizon}" if horizon else ""

    def forecast(**options: object) -> object:
        result = state["model"].forecast(state["data"], **options)
        return (result.scenarios or result).to_xarray()

    def backtest(**options: object) -> object:
        return state["model"].backtest(state["data"], **options).to_text()

    steps = {
        "inspect": ("inspect data", lambda: state.update(data=localcast.read("data"))),
        "train": (
            f"train data --out model{horizon_option}",
            lambda: state.update(model=localcast.train(state["data"], horizon=horizon)),
        ),
        "forecast": ("forecast model data --out next.csv", forecast),
        "scenarios": (
            "forecast model data --scenarios 1000 --out drawn.nc",
            lambda: forecast(scenarios=1000),
        ),
        "backtest": ("backtest model data --out past.parquet", backtest),
        "delayed": ("backtest model data --delay 5", lambda: backtest(delay=5)),
        "run": (
            f"run data --out run{horizon_option}",
            lambda: localcast.run(state["data"], "again", horizon=horizon),
        ),
    }
    if case.data_format != "grid":
        steps |= {
            "first update": ("update run day0.csv", lambda: localcast.update("again", "day0.csv")),
            "update": ("update run day1.csv", lambda: localcast.update("again", "day1.csv")),
        }
    if case.site_count == 1:
        compare_options = {"cells": "gru,lstm", "modes": "mimo", "seeds": 1, "horizon": horizon}
        steps["compare"] = (
            f"compare data --out compared --cells gru,lstm --modes mimo --seeds 1{horizon_option}",
            lambda: localcast.compare(state["data"], **compare_options),
        )
    return steps


def measure_python_calls(case: BenchmarkCase) -> None:
    """Print the duration of each Python call in seconds, as JSON."""

    seconds = {}
    for name, (_, call) in build_steps(case).items():
        start = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - start
    print(json.dumps(seconds))


def measure_case(name: str, directory: Path) -> None:
    case = CASES[name]
    print(f"{name}: {case}", flush=True)
    # A child's peak memory starts from its parent's, so this process stays small.
    measure_process(SCRIPT, name, "--part", "data", working_directory=directory)
    os.environ["LOCALCAST_CACHE"] = str(directory / "python-cache")
    calls = measure_process(SCRIPT, name, "--part", "calls", working_directory=directory)
    os.environ["LOCALCAST_CACHE"] = str(directory / "command-cache")
    for step, (command, _) in build_steps(case).items():
        cost = measure_process("-m", "localcast", *command.split(), working_directory=directory)
        call_s = json.loads(calls.output)[step]
        print(
            f"  {step:13}{cost.seconds:7.1f} s{cost.peak_gb:6.2f} GB   Python{call_s:8.2f} s",
            flush=True,
        )
    print(f"  Python's peak over all calls: {calls.peak_gb:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--part", choices=["data", "calls"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.part:
        case = CASES[options.cases[0]]
        write_data(case, Path()) if options.part == "data" else measure_python_calls(case)
        return
    sys.path.append(str(SCRIPT.parents[1] / "tests"))
    import mock_services

    for name in options.cases:
        with (
            tempfile.TemporaryDirectory() as temp_directory,
            mock_services.serve_mock_services(Path(temp_directory)),
        ):
            # An API key disables the client's rate limit.
            os.environ["LOCALCAST_OPEN_METEO_KEY"] = "made-up"
            measure_case(name, Path(temp_directory))


if __name__ == "__main__":
    main()
