"""Report localcast's scores per task, the gain over ridge, and coverage by season and lead."""

import argparse
from pathlib import Path

import pandas as pd
import tasks
from hard_cases import train_model


def compute_breakdown(task: tasks.Task) -> pd.DataFrame:
    model = train_model(task, task.table)
    task_backtest = model.backtest(task.path, start=task.validation_end, every=task.every)
    table = (
        task.join_observations(task_backtest.to_pandas())
        .groupby("variable")
        .apply(tasks.score_cases)
    )
    # The task has too few issue times per season, so the other columns use the default spacing.
    dense_backtest = model.backtest(task.table[task.table["time"] <= task.test_end])
    pooled = dense_backtest.scores.query("site == 'all' and lead == 'all'")
    scores = pooled.pivot(index="variable", columns="system", values="quantile_score")
    table["network_gain"] = 1 - scores["model"] / scores["ridge"]
    rows = dense_backtest.to_pandas().dropna(subset="observed")
    is_covered = rows["observed"].between(rows["q10"], rows["q90"])
    for name, groups in (("season", rows["time"].dt.month % 12 // 3), ("lead", rows["lead"])):
        coverage = is_covered.groupby([rows["variable"], groups]).mean().groupby("variable")
        table[f"{name}_min"], table[f"{name}_max"] = coverage.min(), coverage.max()
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a directory of tasks")
    tables = {
        name: compute_breakdown(task)
        for name, task in tasks.load_tasks(parser.parse_args().directory).items()
    }
    print(pd.concat(tables).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
