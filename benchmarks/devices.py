"""Measure the wall time and test RMSE of `localcast train` on each device."""

import argparse
import tempfile
from pathlib import Path

import tasks
from process_cost import measure_process

import localcast

CASES = {
    "small": ("delhi_daily", ""),
    "daily": ("nl_daily", ""),
    "hourly": ("lakes_hourly", ""),
    "wide": ("nl_daily", "--width 256 --layers 2"),
    "univariate": ("delhi_daily", "--preset univariate"),
    "himalaya": ("kashmir_daily", "--preset himalaya"),
    "himalaya-lstm": ("kashmir_daily", "--preset himalaya --cell lstm --mode mimo"),
    "era5": ("lakes_hourly", "--preset era5"),
}


def measure_training(task: tasks.Task, options: str, directory: Path) -> tuple[float, float]:
    """Return the training time in seconds and the RMSE of the task's first target."""
    periods = f"--train-end={task.train_end}", f"--validation-end={task.validation_end}"
    target_options = "--targets=" + ",".join(task.targets), f"--horizon={task.horizon}"
    command = "train", task.path, "--out", directory, *periods, *target_options, *options.split()
    seconds = measure_process("-m", "localcast", *command).seconds
    backtest = localcast.load(directory).backtest(
        task.path, start=task.validation_end, every=task.every
    )
    cases = task.join_observations(backtest.to_pandas())
    return seconds, tasks.score_cases(cases[cases["variable"] == task.targets[0]])["rmse"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    options = parser.parse_args()
    available_tasks = tasks.load_tasks(options.tasks)
    for case in options.cases:
        name, case_options = CASES[case]
        for device in options.devices:
            with tempfile.TemporaryDirectory() as temp_directory:
                directory = Path(temp_directory) / "model"
                seconds, rmse = measure_training(
                    available_tasks[name], f"{case_options} --device {device}", directory
                )
            print(f"{case:14}{device:5}{seconds:7.1f} s   RMSE {rmse:.3f}", flush=True)


if __name__ == "__main__":
    main()
