"""Measure the wall time and peak memory of a Python process."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class ProcessCost(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def measure_process(*arguments: object, working_directory: Path | None = None) -> ProcessCost:
    """Run Python with `arguments`. Exit this process if the child fails."""
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    child = subprocess.Popen(command, cwd=working_directory, stdout=subprocess.PIPE, text=True)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ProcessCost(time.perf_counter() - start, peak_bytes / 1e9, output)
