"""Score a task's first target with short, incomplete, late or non-stationary observations."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import tasks

import localcast

METADATA_COLUMNS = ["site", "time", "lat", "lon", "elevation"]
DAY = pd.Timedelta(days=1)
WARMING_CELSIUS_PER_YEAR = 0.1
"""Trend added to every temperature. It is several times the observed rate."""


def train_model(task: tasks.Task, table: pd.DataFrame) -> localcast.Model:
    periods = {"train_end": task.train_end, "validation_end": task.validation_end}
    return localcast.train(table, targets=task.targets, horizon=task.horizon, **periods)


def iter_cases(task: tasks.Task) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each case's name and its forecasts joined with the observations."""
    table, end = task.table, pd.Timestamp(task.validation_end)
    value_columns = table.columns.difference(METADATA_COLUMNS)
    site = table["site"].min()
    is_site, is_test_period = table["site"] == site, table["time"] > end - 30 * DAY

    def run_backtest(model, data, task=task, **options):
        backtest = model.backtest(data, start=end, every=task.every, **options)
        forecasts = backtest.to_pandas()
        subset_task = replace(task)
        subset_task.table = task.table[task.table["site"].isin(forecasts["site"].unique())]
        return subset_task.join_observations(forecasts)

    def mask_values(rows, columns=value_columns):
        return table.assign(**{column: table[column].mask(rows) for column in columns})

    model = train_model(task, table)
    baseline_cases = run_backtest(model, table)
    yield "Whole record", baseline_cases
    short = table[table["time"] > end - 730 * DAY]
    yield (
        "Two years to learn from",
        run_backtest(train_model(replace(task, train_end=None), short), short),
    )
    days = table["site"] + table["time"].dt.date.astype(str)
    incomplete = mask_values(days.isin(days.drop_duplicates().sample(frac=1 / 3, random_state=0)))
    yield "A third of the days missing", run_backtest(train_model(task, incomplete), incomplete)
    if len(inputs := value_columns.difference(task.targets)):
        yield "Other variables missing", run_backtest(model, mask_values(is_test_period, inputs))
    yield "Five days late", run_backtest(model, table, delay=5 * DAY // task.step)
    recent = [
        model.forecast(
            table[table["time"].between(issue_time - 14 * DAY, issue_time, "right")], at=issue_time
        )
        for issue_time in task.issue_times
    ]
    yield (
        "Last two weeks alone",
        task.join_observations(pd.concat(forecast.to_pandas() for forecast in recent)),
    )
    years = (table["time"] - end) / (365.25 * DAY)
    warmed_task = replace(task)
    temperatures = value_columns.intersection(["tmax", "tmin", "temp"])
    warmed_task.table = table.assign(
        **{name: table[name] + WARMING_CELSIUS_PER_YEAR * years for name in temperatures}
    )
    yield (
        "Warming 1 °C a decade",
        run_backtest(train_model(task, warmed_task.table), warmed_task.table, warmed_task),
    )
    for horizon in (1, 14, 30) if task.step >= DAY else (1, 72):
        horizon_task = replace(task, horizon=horizon)
        horizon_cases = run_backtest(train_model(horizon_task, table), table, horizon_task)
        yield f"Horizon {horizon}, last lead", horizon_cases[horizon_cases["lead"] == horizon]
    if not is_site.all():
        yield f"{site}", baseline_cases[baseline_cases["site"] == site]
        yield f"{site}, neighbours missing", run_backtest(model, table[is_site])
        yield (
            f"{site}, unseen in training",
            run_backtest(train_model(task, table[~is_site]), table[is_site]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a directory of tasks")
    parser.add_argument("task")
    options = parser.parse_args()
    task, rows = tasks.load_tasks(options.directory)[options.task], {}
    for name, case_table in iter_cases(task):
        case_table = case_table[case_table["variable"] == task.targets[0]]
        first_lead = case_table[case_table["lead"] == case_table["lead"].min()]
        extras = {
            "bias": np.mean(case_table["mean"] - case_table["observed"]),
            "first_range": np.mean(first_lead["q90"] - first_lead["q10"]),
            "first_coverage": tasks.score_cases(first_lead)["coverage80"],
        }
        rows[name] = pd.concat([tasks.score_cases(case_table), pd.Series(extras)])
    print(pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format, na_rep="-"))


if __name__ == "__main__":
    main()
