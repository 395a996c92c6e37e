"""The rolling origins (issue times) of a backtest, and diagnostics on what they cover."""

import math
from collections.abc import Sequence
from itertools import count

import pandas as pd

from localcast.core.config import validate_integer
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.formatting import format_timestamp
from localcast.core.options import Option
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.events.expressions import Event
from localcast.features.calendar import count_steps
from localcast.features.task import ForecastTask
from localcast.io.time_arguments import TimeLike, parse_time_argument

TARGET_ROW_COUNT = 600_000
"""The default stride between issue times keeps the forecast table near this size."""
MIN_DEFAULT_ISSUE_COUNT, MAX_DEFAULT_ISSUE_COUNT = 100, 4000
"""Bounds on the number of issue times that the default stride aims for."""
DELAYED_ISSUE_COUNT = 200
"""The number of issue times to aim for with a `delay`, which makes each one slower to compute."""
MAX_ROWS_PER_SITE = 50_000_000
MAX_DELAY_STEPS = 10_000
MAX_STRIDE_STEPS = 100_000
MAX_EVENT_PROBABILITIES = 6_000_000
"""The limit on sites × issue times × lead windows in the verification of events."""


def select_backtest_origins(
    task: ForecastTask,
    training_cutoff: pd.Timestamp,
    observations: ObservationDataset,
    start: TimeLike | None,
    every: int | None,
    delay: int,
) -> pd.DatetimeIndex:
    """Return issue times `every` steps apart, through the step before the last observation.

    The first is `start`, which defaults to `training_cutoff`.
    """
    validate_integer("delay", delay, 0, MAX_DELAY_STEPS)
    step, observed_times = task.step, get_observed_times(observations, task.targets)
    requested_start = max(training_cutoff, observed_times[0]) if start is None else start
    first_time = parse_time_argument(requested_start, "start", observations)
    last_time = observed_times[-1] - step
    if start is None and first_time > last_time:
        raise InputError(
            f"The model was trained on data through {format_timestamp(first_time, step)}, and the "
            "data holds nothing later to test it on. Give newer data, or train with an earlier ",
            Option("validation_end"),
            ".",
        )
    if not observations.time[0] - step <= first_time <= last_time:
        raise InputError(
            Option("start"),
            f" must lie within the data, from {format_timestamp(observed_times[0], step)} to "
            f"{format_timestamp(last_time, step)}, but it is {format_timestamp(first_time, step)}.",
        )
    rows_per_issue = task.horizon * len(task.targets)
    if every is None:
        if delay:
            issue_count = DELAYED_ISSUE_COUNT
        else:
            issue_count = TARGET_ROW_COUNT // (rows_per_issue * len(observations.sites))
            issue_count = min(max(issue_count, MIN_DEFAULT_ISSUE_COUNT), MAX_DEFAULT_ISSUE_COUNT)
        every = compute_issue_stride((last_time - first_time) // step + 1, issue_count, task)
    validate_integer("every", every, 1, MAX_STRIDE_STEPS)
    issue_times = pd.date_range(first_time, last_time, freq=int(every) * step)
    if (row_count := len(issue_times) * rows_per_issue) > MAX_ROWS_PER_SITE:
        raise InputError(
            f"This backtest has {row_count:,} rows for each site, and the limit is "
            f"{MAX_ROWS_PER_SITE:,}. Give a larger ",
            Option("every"),
            " or a later ",
            Option("start"),
            ".",
        )
    return issue_times


def compute_issue_stride(step_count: int, max_issue_count: int, task: ForecastTask) -> int:
    """Return the smallest stride that selects at most `max_issue_count` of `step_count` steps.

    The stride is coprime to the number of steps per day, so issue times cover every time of day.
    """
    steps_per_day = count_steps(1, task.step)
    strides = count(math.ceil(step_count / max_issue_count))
    return next(stride for stride in strides if math.gcd(stride, steps_per_day) == 1)


def compute_max_event_sites(events: Sequence[Event], issue_times: pd.DatetimeIndex) -> int:
    """Return the number of sites at which `events` fit within `MAX_EVENT_PROBABILITIES`."""
    lead_window_count = sum(len(event.windows_by_label) for event in events)
    return MAX_EVENT_PROBABILITIES // (len(issue_times) * lead_window_count)


def describe_backtest_coverage(
    issue_times: pd.DatetimeIndex, training_cutoff: pd.Timestamp, task: ForecastTask, delay: int
) -> list[Diagnostic]:
    """Return diagnostics that state which issue times are scored, and under what conditions."""
    scored_times = issue_times[issue_times >= training_cutoff]
    diagnostics = []
    if len(scored_times):
        diagnostics.append(
            Diagnostic(
                "backtest_period",
                issue_count=len(scored_times),
                first_issue_time=scored_times[0],
                last_issue_time=scored_times[-1],
                step=task.step,
            )
        )
    if len(scored_times) < len(issue_times):
        diagnostics.append(
            Diagnostic(
                "in_sample_forecasts_not_scored",
                issue_count=len(issue_times) - len(scored_times),
                training_cutoff=training_cutoff,
                step=task.step,
            )
        )
    if len(set(scored_times.time)) < min(count_steps(1, task.step), len(scored_times)):
        diagnostics.append(Diagnostic("backtest_skips_times_of_day"))
    if delay:
        diagnostics.append(Diagnostic("backtest_observation_delay", delay_steps=delay))
    return diagnostics
