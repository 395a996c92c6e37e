"""Measure interval coverage in seasons that are withheld from training, one site at a time.

python benchmarks/seasons.py TASKS TASK...

"Reporting" forecasts have the site's latest observations. "Closed" ones have only those of the
training months. Both are scored in the other months, through the test period.
"""

from collections.abc import Iterator

import pandas as pd
import tasks

import localcast

DAY = pd.Timedelta(days=1)
SEASONS = {"May to September": [5, 6, 7, 8, 9], "November to March": [11, 12, 1, 2, 3]}
SHORT_RECORD_DAYS = 120
DAILY_HORIZON = 28
SITE_COUNT = 4


def iter_cases(task: tasks.Task, table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield one site's forecasts for the withheld months, joined with the observations."""
    end, time = pd.Timestamp(task.validation_end), table["time"]
    masks = {name: time.dt.month.isin(months) for name, months in SEASONS.items()}
    masks[f"{SHORT_RECORD_DAYS} days"] = time.between(end - SHORT_RECORD_DAYS * DAY, end)
    horizon = DAILY_HORIZON if task.step >= DAY else task.horizon
    observed = table.melt("time", task.targets, "variable", "observed").dropna()
    for record, mask in masks.items():
        training = table[mask & (time <= end)]
        last = training["time"].max()
        model = localcast.train(
            training, targets=task.targets, horizon=horizon, validation_end=last
        )
        withheld = observed[~observed["time"].dt.month.isin(training["time"].dt.month.unique())]
        states = {"reporting": mask | (time > last)}
        if record in SEASONS:
            states["closed"] = mask
        for state, is_available in states.items():
            forecasts = model.backtest(table[is_available], every=task.every).to_pandas()
            yield (
                forecasts.drop(columns="observed")
                .merge(withheld)
                .assign(record=record, state=state)
            )


def main() -> None:
    for name, task in tasks.select_tasks_from_arguments(__doc__).items():
        sites = list(task.table.groupby("site"))[:SITE_COUNT]
        cases = pd.concat(part for _, table in sites for part in iter_cases(task, table))
        cases["kind"] = cases["variable"].where(cases["variable"] == "precip", "temperature")
        scores = cases.groupby(["kind", "record", "state"]).apply(tasks.score_cases)
        print(name, scores[["quantile_score", "coverage80"]].round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
