"""Replays daily updates, and kills some of them after a random delay.

python kill_updates.py RUN_DIRECTORY DATA START_DATE DAY_COUNT

Each update is a fork of this process, which has imported everything and computed nothing.
"""

import gc
import os
import random
import signal
import sys
import time
from pathlib import Path

import pandas as pd
import xarray as xr

from localcast import update
from localcast.workflows.presentation import run_files

KILL_PROBABILITY = 0.6


def run_update(output_directory, file, kill_after_seconds=None):
    """Run one update in a child process, and return True if it was not killed."""
    if not (child_pid := os.fork()):
        update(output_directory, file)
        os._exit(0)
    if kill_after_seconds is not None:
        time.sleep(kill_after_seconds)
        os.kill(child_pid, signal.SIGKILL)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    assert exit_code in (0, -signal.SIGKILL)
    return exit_code == 0


def main(output_directory, data_path, start_date, day_count):
    # Rendering the report takes most of an update's time, and cannot lose data.
    run_files._render_report = lambda *_, **__: "a page"
    # xarray imports many modules on first use, which each fork would otherwise repeat.
    xr.concat([xr.Dataset({"a": ("x", [1.0])}, {"x": [0]}).sel(x=[0]) * 2] * 2, "x")
    gc.disable()
    observations, rng = pd.read_csv(data_path), random.Random(0)
    update_seconds, kill_count = 0.3, 0
    file = Path(output_directory).with_name("today.csv")
    for day in pd.date_range(start_date, periods=int(day_count)):
        observations[pd.to_datetime(observations.time) == day].to_csv(file, index=False)
        if rng.random() < KILL_PROBABILITY:
            kill_count += not run_update(output_directory, file, rng.uniform(0, update_seconds))
        start = time.perf_counter()
        run_update(output_directory, file)
        update_seconds = time.perf_counter() - start
    print(kill_count)


if __name__ == "__main__":
    main(*sys.argv[1:])
