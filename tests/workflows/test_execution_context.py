"""Workflows take their clock, progress reporter and executor from the caller."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pandas as pd
import pytest

import localcast
from localcast.core.executor import ExecutionContext
from localcast.core.parallel import imap_threads
from localcast.reporting.text.progress import TerminalProgress
from localcast.workflows.operations.update import UpdateRequest, run_update

CURRENT_TIME = pd.Timestamp("2018-07-01 09:00")


class FixedClock:
    def get_utc_now(self):
        return CURRENT_TIME

    def wait_seconds(self, seconds):
        pytest.fail(f"Unexpected wait of {seconds} seconds")


class RecordingProgress:
    def __init__(self):
        self.fractions_by_label = {}

    @contextmanager
    def track_task(self, label, indeterminate=False):
        yield self.fractions_by_label.setdefault(label, []).append


def test_update_uses_the_clock_progress_and_executor_of_its_context(
    model, daily_observations, tmp_path
):
    model.save(tmp_path / "model")
    progress, mapped_functions = RecordingProgress(), []

    def map_and_record(function, items):
        mapped_functions.append(function)
        return imap_threads(function, items)

    context = ExecutionContext(map_and_record, progress, FixedClock())
    result = run_update(UpdateRequest(tmp_path, daily_observations), context)
    parameters = {item.code: item.parameters for item in result.diagnostics}
    assert parameters["future_values_not_archived"]["first_time"] == "2018-07-03T00:00:00"
    assert parameters["forecast_issued"]["issue_time"] == "2018-07-02T00:00:00"
    assert "stale_data" not in {item.code for item in result.forecast.diagnostics}
    archived = localcast.archive(tmp_path)
    assert {*archived.issues.issued, *archived.observations.received} == {CURRENT_TIME}
    totals = {label: sum(fractions) for label, fractions in progress.fractions_by_label.items()}
    assert totals == {"Reading": 0, "Forecasting": 1, "Scoring": 1}
    assert len(mapped_functions) == 2


def test_concurrent_forecasts_equal_sequential_ones(model, daily_observations):
    issue_times, barrier = ["2018-03-01", "2018-09-01"], threading.Barrier(2, timeout=60)

    def compute_tables(issue_time):
        forecast = model.forecast(daily_observations, at=issue_time, events="frost", scenarios=20)
        return forecast.to_pandas(), forecast.events, forecast.scenarios.to_pandas()

    def compute_tables_concurrently(issue_time):
        barrier.wait()
        return compute_tables(issue_time)

    with ThreadPoolExecutor(2) as pool:
        concurrent_tables = list(pool.map(compute_tables_concurrently, issue_times))
    for issue_time, tables in zip(issue_times, concurrent_tables, strict=True):
        for actual, expected in zip(tables, compute_tables(issue_time), strict=True):
            pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_nested_progress_bars_share_a_display_and_pickle_as_no_ops():
    progress = TerminalProgress()
    with progress.track_task("outer", True) as outer, progress.track_task("inner") as inner:
        inner(0.25)
        pickle.loads(pickle.dumps(inner))(0.5)
        display = outer.bar[0]
        assert [task.completed for task in display.tasks] == [0, 0.25]
    assert not display.live.is_started
