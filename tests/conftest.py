"""Fixtures shared by all tests."""

import os
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import weather

import localcast
from localcast.cli.main import main
from localcast.core.config import ReadOptions
from localcast.io.reader import read_observations


@pytest.fixture(scope="session")
def shared_directory():
    """The directory of real data files that cannot be redistributed, from LOCALCAST_SHARED."""
    directory = os.environ.get("LOCALCAST_SHARED")
    if not directory or not Path(directory).is_dir():
        pytest.skip("LOCALCAST_SHARED is not set")
    return Path(directory)


@pytest.fixture(scope="session")
def daily_observations():
    """Synthetic daily observations of two sites, 2015-01-01 to 2019-02-08. Copy before mutating."""
    return weather.make_daily_observations(sites=("west", "east"))


@pytest.fixture(scope="session")
def model(daily_observations):
    return localcast.train(daily_observations, train_end="2017-06-30", validation_end="2017-12-31")


@pytest.fixture(scope="session")
def backtest(model, daily_observations):
    return model.backtest(daily_observations)


@pytest.fixture
def short_training(monkeypatch):
    """Limit training to 20 optimizer steps, for tests that do not depend on network accuracy."""
    monkeypatch.setattr("localcast.models.residual_rnn.training_data.MAX_UPDATES", 20)


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """A function that runs the CLI in `tmp_path` and returns (exit status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["localcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    return run_command


@pytest.fixture
def write_text_file(tmp_path):
    """A function that writes dedented text to a temporary file and returns its path."""

    def write_file(text, name="station.csv"):
        path = tmp_path / name
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def read_dataframe(write_text_file):
    """A function that reads text or any other source, and returns the observations' DataFrame."""

    def read_source(source, **options):
        source = write_text_file(source) if isinstance(source, str) else source
        return read_observations(source, ReadOptions(**options)).to_pandas()

    return read_source


@pytest.fixture(scope="session")
def generate_daily_weather():
    """A generator of daily data with a seasonal cycle, autocorrelation and wet spells."""

    def generate_table(days=730, mean=14.0, seed=0, start="2018-01-01"):
        rng = np.random.default_rng(seed)
        dates = pd.date_range(start, periods=days)
        anomaly, wetness = (
            pd.Series(rng.normal(0, 5, days + 20)).ewm(alpha=0.35).mean().to_numpy()[20:]
            for _ in range(2)
        )
        temperature = mean - 10 * np.cos(2 * np.pi * dates.day_of_year.to_numpy() / 365) + anomaly
        columns = {
            "tmax": temperature + rng.uniform(3, 6, days),
            "tmin": temperature - rng.uniform(3, 6, days),
            "precip": np.where(wetness > 1, 1 + rng.exponential(6, days), 0),
        }
        return pd.DataFrame(
            {"date": dates} | {name: values.round(1) for name, values in columns.items()}
        )

    return generate_table
