"""Distributed execution, with a real Dask scheduler and two worker processes on loopback."""

import os
import signal
import socket

import pandas as pd
import pytest
import weather
from distributed import Client, LocalCluster

import localcast
from localcast.core import dask_cluster
from localcast.core.errors import ResourceError
from localcast.core.parallel import imap_threads

GRID = weather.make_gridded_observations(4, 5)


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as local_cluster:
        yield local_cluster.scheduler_address


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch, short_training):
    monkeypatch.setattr("localcast.features.pipeline_fitting.MAX_FIT_CHUNK_VALUES", 5000)
    monkeypatch.setattr("localcast.features.training_dataset.MAX_CHUNK_VALUES", 30_000)
    monkeypatch.setattr("localcast.inference.engine.MAX_CHUNK_STEPS", 1100)


def train_and_backtest(directory):
    model = localcast.train(GRID, horizon=2)
    model.save(directory)
    backtest = model.backtest(GRID)
    return (directory / "model.safetensors").read_bytes(), backtest.scores, backtest.to_pandas()


def assert_results_equal(actual, expected):
    assert actual[0] == expected[0]
    for actual_table, expected_table in zip(actual[1:], expected[1:], strict=True):
        pd.testing.assert_frame_equal(actual_table, expected_table, check_exact=True)


def test_cluster_result_equals_local_result(scheduler, tmp_path, monkeypatch):
    expected = train_and_backtest(tmp_path / "local")
    monkeypatch.delattr("localcast.inference.chunk.ChunkForecaster.build_dataset")
    monkeypatch.delattr("localcast.nn.optimizers.Muon.step")
    with Client(scheduler):
        assert_results_equal(train_and_backtest(tmp_path / "cluster"), expected)


def test_compare_command_runs_on_the_cluster(scheduler, run_cli, monkeypatch):
    weather.make_daily_observations(300).to_csv("data.csv", index=False)
    arguments = "compare", "data.csv", "--preset", "himalaya", "--epochs", 1, "--seeds", 1
    assert run_cli(*arguments, "--out", "local")[0] == 0
    monkeypatch.delattr("localcast.training.plan.TrainingPlan.fit")
    assert run_cli(*arguments, "--out", "cluster", "--scheduler", scheduler)[0] == 0
    actual, expected = (pd.read_csv(f"{name}/comparison.csv") for name in ("cluster", "local"))
    pd.testing.assert_frame_equal(
        *(table.drop(columns="train_seconds") for table in (actual, expected))
    )


def test_worker_error_propagates_to_the_client(scheduler):
    def raise_input_error(item):
        raise localcast.InputError(f"not {item}")

    with Client(scheduler), pytest.raises(localcast.InputError, match="not 1"):
        list(dask_cluster.find_active_executor()(raise_input_error, [1]))


def test_cluster_result_is_unchanged_when_workers_are_killed(scheduler, tmp_path, monkeypatch):
    expected = train_and_backtest(tmp_path / "local")
    with Client(scheduler) as client:
        submit, submissions, killed_pids = client.submit, [], []

        def submit_and_kill(*arguments, **options):
            submissions.append(None)
            future = submit(*arguments, **options)
            # Once in training, and once among the chunks of the backtest.
            if len(submissions) in (20, 43):
                killed_pids.append(min(client.run(os.getpid, on_error="ignore").values()))
                os.kill(killed_pids[-1], signal.SIGTERM)
            return future

        monkeypatch.setattr(client, "submit", submit_and_kill)
        assert_results_equal(train_and_backtest(tmp_path / "cluster"), expected)
    assert len(set(killed_pids)) == 2


def test_unreachable_scheduler_raises_resource_error(run_cli, monkeypatch):
    monkeypatch.setattr(dask_cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        exit_code, _, stderr = run_cli("run", "data.csv", "--scheduler", address)
        with (
            pytest.raises(ResourceError, match="omit `scheduler`"),
            dask_cluster.use_dask_scheduler(address),
        ):
            pass
    assert exit_code == 1
    assert f"Cannot connect to a Dask scheduler at {address}" in stderr


def test_imap_threads_prefetches_a_bounded_number_of_items():
    consumed = []
    results = imap_threads(abs, (consumed.append(n) or -n for n in range(1000)))
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    assert len(consumed) < 25
