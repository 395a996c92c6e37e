"""Load a directory of forecasting tasks, and score forecasts for them.

The directory contains `tasks.json` and a clean table `NAME.parquet` for each task in it. A task has
a `step`, `horizon`, `targets`, `train_end`, `validation_end`, `test_end` and `every`. It may have a
guidance table, `NAME.guidance.parquet`.
"""

import argparse
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

QUANTILE_LEVELS = np.arange(1, 10) / 10
DECILE_COLUMNS = [f"q{level}" for level in range(10, 100, 10)]
KEY_COLUMNS = ["site", "issue_time", "lead", "variable"]


@dataclass
class Task:
    path: Path
    step: pd.Timedelta
    horizon: int
    targets: list[str]
    train_end: str
    validation_end: str
    test_end: str
    every: int

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.read_parquet(self.path).astype({"site": str})

    @cached_property
    def guidance(self) -> pd.DataFrame | None:
        path = self.path.with_suffix(".guidance.parquet")
        return pd.read_parquet(path).astype({"site": str}) if path.exists() else None

    @cached_property
    def wide_targets(self) -> pd.DataFrame:
        """The targets on a regular time grid, with a column per (variable, site)."""
        return self.table.pivot(index="time", columns="site", values=self.targets).asfreq(self.step)

    @cached_property
    def issue_times(self) -> pd.DatetimeIndex:
        last = pd.Timestamp(self.test_end) - self.horizon * self.step
        return pd.date_range(self.validation_end, last, freq=self.every * self.step)

    def compute_calendar_features(
        self, time: pd.DatetimeIndex, annual: int = 1, diurnal: int = 1
    ) -> np.ndarray:
        """Return sine and cosine harmonics of the year and, for sub-daily tasks, of the day."""
        days = (time - pd.Timestamp("2000")).to_numpy() / np.timedelta64(1, "D")
        orders = range(1, diurnal + 1) if self.step < pd.Timedelta("1D") else []
        angles = 2 * np.pi * np.outer(days, [*(np.arange(1, annual + 1) / 365.2425), *orders])
        return np.hstack([np.sin(angles), np.cos(angles)])

    def build_forecast_table(
        self, mean: np.ndarray, deciles: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Return the long table for `mean` of shape (issue_time, variable, site, lead).

        `deciles` has an additional last axis. Precipitation is clipped at 0.
        """
        axes = [
            self.issue_times,
            self.targets,
            self.wide_targets[self.targets[0]].columns,
            range(1, self.horizon + 1),
        ]
        rows = pd.MultiIndex.from_product(axes, names=["issue_time", "variable", "site", "lead"])
        table = pd.DataFrame({"mean": mean.ravel()}, rows)
        if deciles is not None:
            table[DECILE_COLUMNS] = np.sort(deciles.reshape(len(rows), -1))
        is_precip = rows.get_level_values("variable") == "precip"
        table.loc[is_precip] = table.loc[is_precip].clip(lower=0)
        return table.reset_index()

    def join_observations(self, forecasts: pd.DataFrame) -> pd.DataFrame:
        """Return every observed case with its forecast. A missing forecast raises ValueError.

        In a task with guidance, the cases are those for which a run was issued at the issue time.
        """
        leads = range(1, self.horizon + 1)
        required = pd.MultiIndex.from_product(
            [self.issue_times, leads], names=KEY_COLUMNS[1:3]
        ).to_frame(index=False)
        required["time"] = required["issue_time"] + required["lead"] * self.step
        observed = self.table.melt(["site", "time"], self.targets, "variable", "observed").dropna()
        if self.guidance is not None:
            required = required.merge(
                self.guidance.dropna(subset=self.targets)[[*KEY_COLUMNS[:2], "time"]]
            )
        columns = [
            column for column in [*KEY_COLUMNS, "mean", *DECILE_COLUMNS] if column in forecasts
        ]
        cases = required.merge(observed).merge(forecasts[columns], how="left", on=KEY_COLUMNS)
        if cases["mean"].isna().any():
            raise ValueError(f"{cases['mean'].isna().sum()} forecasts are missing")
        return cases


def load_tasks(directory: Path, guided: bool = False) -> dict[str, Task]:
    """Return the tasks that have NWP guidance if `guided`, else those that have none."""
    return {
        name: Task(directory / f"{name}.parquet", **spec | {"step": pd.Timedelta(spec["step"])})
        for name, spec in json.loads((directory / "tasks.json").read_text()).items()
        if (directory / f"{name}.guidance.parquet").exists() == guided
    }


def select_tasks_from_arguments(description: str) -> dict[str, Task]:
    """Return the tasks that the command line names, as TASKS TASK..."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks_directory", type=Path)
    parser.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    available = load_tasks(arguments.tasks_directory)
    return {name: available[name] for name in arguments.names}


def score_cases(cases: pd.DataFrame) -> pd.Series:
    """Return the RMSE, twice the mean pinball loss of the deciles, and 80% interval coverage."""
    squared_errors = (cases["mean"] - cases["observed"]) ** 2
    scores = {
        "rmse": squared_errors.mean() ** 0.5,
        "rmse_lead1": squared_errors[cases["lead"] == 1].mean() ** 0.5,
    }
    if "q10" in cases:
        errors = cases[["observed"]].to_numpy() - cases[DECILE_COLUMNS].to_numpy()
        scores["quantile_score"] = (
            2 * np.maximum(QUANTILE_LEVELS * errors, (QUANTILE_LEVELS - 1) * errors).mean()
        )
        scores["coverage80"] = cases["observed"].between(cases["q10"], cases["q90"]).mean()
    return pd.Series(scores)
