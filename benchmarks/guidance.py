"""Score the tasks that have guidance, by lead and with degraded guidance or observations.

python benchmarks/guidance.py TASKS
"""

import argparse
from pathlib import Path

import pandas as pd
import tasks

import localcast


def evaluate_task(task: tasks.Task) -> None:
    data, all_guidance = localcast.read(task.path), task.guidance
    periods = {"train_end": task.train_end, "validation_end": task.validation_end}
    model = localcast.train(
        data, guidance=all_guidance, targets=task.targets, horizon=task.horizon, **periods
    )

    def run_backtest(guidance: pd.DataFrame | None, delay: int = 0) -> localcast.Backtest:
        start, every = task.validation_end, task.every
        return model.backtest(data, guidance=guidance, start=start, every=every, delay=delay)

    def score_by_variable(table: pd.DataFrame) -> pd.DataFrame:
        return task.join_observations(table).groupby("variable").apply(tasks.score_cases)

    def forecast_without_past_runs(issue_time: pd.Timestamp) -> pd.DataFrame:
        """Forecast with only the latest guidance for each valid time, and no past runs."""
        latest = all_guidance[
            all_guidance["time"].between(
                issue_time + task.step, issue_time + task.horizon * task.step
            )
        ]
        latest = latest[latest["issue_time"] <= issue_time].drop_duplicates(
            ["site", "time"], keep="last"
        )
        return model.forecast(
            data, guidance=latest if len(latest) else None, at=issue_time
        ).to_pandas()

    backtest = run_backtest(all_guidance)
    scores = backtest.scores.query("site == 'all' and system in ('model', 'guidance', 'history')")
    by_lead = scores.pivot(index=["variable", "system"], columns="lead", values="guided_rmse")
    cases = {
        "unmodified": backtest.to_pandas(),
        "observations 5 steps late": run_backtest(all_guidance, delay=5).to_pandas(),
        "only the targets' columns": run_backtest(
            all_guidance[["site", "issue_time", "time", *task.targets]]
        ).to_pandas(),
        "every other run missing": run_backtest(
            all_guidance[all_guidance["issue_time"].dt.day % 2 == 0]
        ).to_pandas(),
        "no guidance": run_backtest(None).to_pandas(),
    }
    if task.horizon > 1:
        cases["no earlier runs"] = pd.concat(map(forecast_without_past_runs, task.issue_times))
    print(
        pd.concat({name: score_by_variable(table) for name, table in cases.items()})
        .round(3)
        .to_string()
    )
    print(by_lead.round(3).to_string(), *backtest.verdict, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a directory of tasks")
    for name, task in tasks.load_tasks(parser.parse_args().directory, guided=True).items():
        print(name)
        evaluate_task(task)


if __name__ == "__main__":
    main()
