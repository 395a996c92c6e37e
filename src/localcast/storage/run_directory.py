"""The output directories of `run` and `compare`."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from localcast.io.atomic_write import check_writable, remove_if_unmodified, write_atomically
from localcast.io.export.dataset_writer import write_dataset
from localcast.io.export.table_writer import write_table

MODEL_DIRECTORY_NAME = "model"
RUN_CONFIG_DIRECTORY_NAME = "job"
REPORT_FILENAME = "report.html"
FIRST_REPORT_FILENAME = "first_report.html"
"""The run's original report, marked as superseded, to which an update's report links."""
RUN_OUTPUTS = (
    MODEL_DIRECTORY_NAME,
    REPORT_FILENAME,
    "forecast.csv",
    "backtest.parquet",
    "scores.csv",
)
OPERATIONAL_OUTPUTS = ("live_scores.csv", "live_event_scores.csv")
COMPARISON_OUTPUTS = ("comparison.csv", "comparison.html")
DEFAULT_DIRECTORY_NAME = "localcast-run"


OutputContent = str | Callable[[Path], None] | Iterable[Any]
"""Text, a function that writes to a path, or the chunks of a table or a CF dataset."""


def list_optional_outputs(is_gridded: bool, has_events: bool, has_scenarios: bool) -> list[str]:
    """Return the names of the outputs that a run writes in addition to `RUN_OUTPUTS`."""
    names = ["forecast.nc", "scores.nc"] if is_gridded else [RUN_CONFIG_DIRECTORY_NAME]
    if has_events:
        names += ["events.csv", "event_scores.csv"]
    if has_scenarios:
        names.append("scenarios.nc" if is_gridded else "scenarios.csv")
    return names


def derive_directory_from_inputs(inputs: Sequence[Path]) -> Path:
    """Return a relative output directory that is named after the first input."""
    if not inputs:
        return Path(DEFAULT_DIRECTORY_NAME)
    directory = Path(Path(inputs[0].name.removesuffix(".gz")).stem)
    has_conflict = directory.is_file() or any(
        path.resolve().is_relative_to(directory.resolve()) for path in inputs
    )
    return directory.with_name(f"{directory.name}-forecast") if has_conflict else directory


def derive_directory_from_site(name: str) -> Path:
    """Return a relative output directory for the site `name`, with unsafe characters replaced."""
    return Path(re.sub(r"[^\w.-]+", "-", name).strip(".-") or DEFAULT_DIRECTORY_NAME)


def check_outputs_writable(directory: Path, inputs: Sequence[Path], names: Sequence[str]) -> None:
    """Raise `InputError` if an output in `names` cannot be written. Other files are ignored."""
    for name in names:
        check_writable(directory / name, inputs)


def write_outputs(directory: Path, outputs: dict[str, OutputContent]) -> None:
    """Stage all `outputs` before replacing any, so that a failure leaves earlier results intact."""
    with ExitStack() as stack:
        for name, content in outputs.items():
            staged_path = stack.enter_context(write_atomically(directory / name))
            if isinstance(content, str):
                staged_path.write_text(content, "utf-8")
            elif callable(content):
                content(staged_path)
            else:
                chunks: Iterable[Any] = content
                write_chunks = write_dataset if name.endswith(".nc") else write_table
                write_chunks(chunks, staged_path)


def remove_stale_outputs(directory: Path, current_names: Collection[str]) -> None:
    """Delete an earlier run's outputs that are not in `current_names`, as they appear current."""
    optional_names = {
        *list_optional_outputs(is_gridded=True, has_events=True, has_scenarios=True),
        *list_optional_outputs(is_gridded=False, has_events=False, has_scenarios=True),
        *OPERATIONAL_OUTPUTS,
        FIRST_REPORT_FILENAME,
    }
    for name in optional_names.difference(current_names):
        remove_if_unmodified(directory / name)
