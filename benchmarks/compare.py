"""Benchmark localcast and its peers on a directory of tasks, and write one table and one plot.

Each run is a separate process, so that its peak memory can be measured. The peers' results are
cached between invocations; localcast is always run again.
"""

import argparse
import importlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import tasks

SYSTEMS = ["localcast", "ridge", "chronos", "neuralforecast", "keras"]
LOCALCAST_SYSTEMS = ["localcast", "era5"]
PALETTE = ["#1f2933", "#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#D55E00"]
COLORS = dict(zip([*SYSTEMS, "era5"], PALETTE, strict=True))


def run_worker(directory: Path, name: str, system: str, result_path: Path) -> None:
    """Run one system on one task. Imports and data loading are excluded from the timings."""
    task, module = tasks.load_tasks(directory)[name], importlib.import_module(f"systems.{system}")
    _ = task.wide_targets
    with tempfile.TemporaryDirectory() as temp_directory:
        start_time = time.perf_counter()
        forecast = module.train(task, Path(temp_directory))
        train_end_time = time.perf_counter()
        forecasts = forecast()
        end_time = time.perf_counter()
    max_rss = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    costs = {
        "train_s": train_end_time - start_time,
        "forecast_s": end_time - train_end_time,
        "peak_mb": max_rss / (2**20 if sys.platform == "darwin" else 2**10),
    }
    forecasts.to_parquet(result_path.with_suffix(".parquet"))
    result_path.with_suffix(".json").write_text(json.dumps(costs))


def measure_system(
    options: argparse.Namespace, name: str, task: tasks.Task, system: str
) -> pd.DataFrame:
    result_path = options.cache / f"{name}-{system}"
    if system == "localcast" or options.fresh or not result_path.with_suffix(".json").exists():
        print(f"{name}: {system}", file=sys.stderr)
        python = sys.executable if system in LOCALCAST_SYSTEMS else options.peer_python
        command = [python, __file__, options.directory, "--work", name, system, result_path]
        subprocess.run(command, check=True, stdout=sys.stderr)
    cases = task.join_observations(pd.read_parquet(result_path.with_suffix(".parquet")))
    costs = json.loads(result_path.with_suffix(".json").read_text())
    return (
        cases.groupby("variable").apply(tasks.score_cases).assign(task=name, system=system, **costs)
    )


def plot_results(table: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    table = table.assign(case=table["task"] + " " + table["variable"])
    reference = table[table["system"] == "localcast"].set_index("case")
    table["rmse"] /= table["case"].map(reference["rmse"])
    table["quantile_score"] /= table["case"].map(reference["quantile_score"])
    table["seconds"] = table["train_s"] + table["forecast_s"]
    titles = {
        "rmse": "RMSE ÷ localcast's",
        "quantile_score": "Quantile score ÷ localcast's",
        "seconds": "Seconds to train and forecast",
        "peak_mb": "Peak memory, MB",
    }
    figure = Figure((13, 1.6 + 0.3 * len(reference)), layout="constrained")
    for axes, (column, title) in zip(
        figure.subplots(1, 4, sharey=True), titles.items(), strict=True
    ):
        for system, rows in table.groupby("system", sort=False):
            axes.plot(
                rows[column], rows["case"], "o", color=COLORS[system], label=system, alpha=0.85
            )
        axes.set(title=title, xscale="log" if column == "seconds" else "linear")
        axes.grid(alpha=0.3)
    axes.set_ylim(len(reference) - 0.5, -0.5)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a directory of tasks")
    parser.add_argument("--tasks", nargs="+", help="default: all")
    parser.add_argument("--systems", nargs="+", choices=COLORS, default=SYSTEMS)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / "cache")
    parser.add_argument("--fresh", action="store_true", help="run the peers again, for timing")
    parser.add_argument("--work", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        run_worker(options.directory, *options.work[:2], Path(options.work[2]))
        return
    options.cache.mkdir(parents=True, exist_ok=True)
    available_tasks = tasks.load_tasks(options.directory)
    rows = [
        measure_system(options, name, available_tasks[name], system)
        for name in options.tasks or available_tasks
        for system in dict.fromkeys(["localcast", *options.systems])
    ]
    table = pd.concat(rows).reset_index().set_index(["task", "variable", "system"]).reset_index()
    table.round(3).to_csv(options.cache / "results.csv", index=False)
    plot_results(table, options.cache / "results.png")
    print(table.to_string(index=False, float_format="{:.3f}".format, na_rep="-"))


if __name__ == "__main__":
    main()
