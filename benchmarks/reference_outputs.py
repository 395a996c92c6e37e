"""Record seeded outputs of each kind of model, or compare them with an earlier recording.

A refactoring that keeps the numerics reproduces a recording made on the same machine. The data
is synthetic, so the outputs say nothing about accuracy.

    python benchmarks/reference_outputs.py record DIRECTORY
    python benchmarks/reference_outputs.py compare DIRECTORY [--stored]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import localcast

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import weather

TOLERANCE = 1e-4


def build_cases() -> dict[str, tuple[object, dict, object]]:
    """Return the data, the training options and the guidance of each case."""
    stations = weather.make_daily_observations(900, ("west", "east"))
    return {
        "default": (stations, {"horizon": 4}, None),
        "hourly": (weather.make_hourly_observations(40), {"horizon": 6}, None),
        "guided": (stations, {"horizon": 4}, weather.make_guidance(stations)),
        "siso": (stations, {"horizon": 3, "mode": "siso", "ensemble": 2, "cell": "gru"}, None),
        "grid": (weather.make_gridded_observations(), {"horizon": 3}, None),
        "himalaya": (stations, {"preset": "himalaya", "epochs": 2, "window": 8}, None),
        "era5": (
            weather.make_hourly_observations(40),
            {"preset": "era5", "epochs": 1, "width": 16},
            None,
        ),
    }


def compute_outputs(model, data, guidance) -> dict[str, pd.DataFrame]:
    """Return the tables of a forecast with scenarios and events, and of a backtest."""
    events = [f"max({model.settings.targets[0]}[1:3]) > 12"]
    forecast = model.forecast(data, guidance=guidance, events=events, scenarios=5)
    backtest = model.backtest(data, guidance=guidance, events=events, every=2)
    return {
        "forecast": forecast.to_pandas(),
        "events": forecast.events,
        "scenarios": forecast.scenarios.to_pandas(),
        "backtest": backtest.to_pandas(),
        "scores": backtest.scores,
        "event_scores": backtest.event_scores,
    }


def compute_max_difference(actual: pd.DataFrame, expected: pd.DataFrame) -> float:
    """Return the largest absolute difference, or infinity if the shapes or the NaNs differ."""
    if actual.shape != expected.shape or (actual.isna() != expected.isna()).any(axis=None):
        return np.inf
    return float(np.nanmax((actual - expected).abs().to_numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--stored", action="store_true", help="load the recorded models")
    parser.add_argument("--cases", nargs="+", help="default: all")
    arguments = parser.parse_args()
    cases, max_difference = build_cases(), 0.0
    for name in arguments.cases or cases:
        data, options, guidance = cases[name]
        case_directory = arguments.directory / name
        if arguments.stored:
            model = localcast.load(case_directory / "model")
        else:
            model = localcast.train(data, guidance=guidance, seed=0, **options)
        if arguments.action == "record":
            model.save(case_directory / "model")
        for output, table in compute_outputs(model, data, guidance).items():
            path = case_directory / f"{output}.parquet"
            numbers = table.select_dtypes("number").astype(float).reset_index(drop=True)
            if arguments.action == "record":
                numbers.to_parquet(path)
                continue
            difference = compute_max_difference(numbers, pd.read_parquet(path))
            max_difference = max(max_difference, difference)
            print(f"{name} {output}: {difference:.2g}")
    sys.exit(int(max_difference > TOLERANCE))


if __name__ == "__main__":
    main()
