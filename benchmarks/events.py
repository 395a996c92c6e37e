"""Verify precipitation and event probabilities, and compare scenarios with independent samples.

python benchmarks/events.py TASKS TASK...

Forecasts are issued on every day of the test period. The reference climatology is not localcast's:
it is each site's observed frequency in that calendar month, through the end of validation.
"""

import time

import numpy as np
import pandas as pd
import tasks

import localcast

FROST_EVENT, RAIN_EVENT = "min(tmin) < 0", "sum(precip[1:3]) >= 20"
SCENARIO_COUNT, SCENARIO_EVERY = 200, 3


def compute_outcomes(task: tasks.Task) -> dict[str, pd.DataFrame]:
    """Return each event's 0/1 outcomes by issue time and site, with NaN where a day is missing."""
    precip, tmin = task.wide_targets["precip"], task.wide_targets["tmin"]
    definitions = {
        "wet": (precip.shift(-1), lambda mm: mm >= 0.9999),
        FROST_EVENT: (tmin.rolling(task.horizon).min().shift(-task.horizon), lambda c: c < -0.0001),
        RAIN_EVENT: (precip.rolling(3).sum().shift(-3), lambda mm: mm >= 19.9999),
    }
    return {
        n: predicate(v).astype(float).where(v.notna()) for n, (v, predicate) in definitions.items()
    }


def compute_brier_scores(
    task: tasks.Task, truth: pd.DataFrame, **probabilities: pd.Series
) -> dict[str, float]:
    """Return the Brier score of each forecast and of climatology, on their common cases.

    The first forecast also gets its skill score and its largest reliability error by quintile.
    """
    train_outcomes = truth[: pd.Timestamp(task.validation_end) - task.horizon * task.step]
    climatology = train_outcomes.groupby((train_outcomes.index + task.step).month).mean()
    climatology = climatology.loc[(truth.index + task.step).month].set_axis(truth.index)
    cases = pd.DataFrame(
        probabilities | {"climatology": climatology.stack(), "truth": truth.stack()}
    ).dropna()
    scores = (cases.drop(columns="truth").sub(cases["truth"], axis=0) ** 2).mean()
    first = cases.iloc[:, 0]
    quintiles = cases.groupby(pd.qcut(first.rank(method="first"), 5), observed=True).mean()
    return scores.to_dict() | {
        "skill": 1 - scores.iloc[0] / scores["climatology"],
        "max quintile error": (quintiles.iloc[:, 0] - quintiles["truth"]).abs().max(),
    }


def shuffle_scenarios(values: np.ndarray) -> np.ndarray:
    """Permute the scenario axis (the first) separately per site and day, removing dependence."""
    return np.random.default_rng(0).permuted(values, axis=0)


def compute_dependence(precip: np.ndarray, tmin: np.ndarray) -> dict[str, float]:
    """Return wet-day persistence and frost co-occurrence of arrays of shape (..., site, lead)."""
    wet, frost = precip >= 0.9999, (tmin < 0).sum(-2)
    site_count = tmin.shape[-2]
    return {
        "wet after wet": (wet[..., 1:] & wet[..., :-1]).sum() / wet[..., :-1].sum(),
        "others freeze too": (frost * (frost - 1)).sum() / (frost.sum() * (site_count - 1)),
    }


def verify_scenarios(
    task: tasks.Task, model: localcast.Model, data: localcast.Observations
) -> None:
    issue_times = pd.date_range(
        task.issue_times[0], task.issue_times[-1], freq=SCENARIO_EVERY * task.step
    )
    scenarios = [
        model.forecast(data, at=at, scenarios=SCENARIO_COUNT).scenarios.to_xarray()
        for at in issue_times
    ]
    sites, truth = scenarios[0].indexes["site"], compute_outcomes(task)
    precip, tmin = (
        np.concatenate([item[n] for item in scenarios], 2).swapaxes(1, 2)
        for n in ("precip", "tmin")
    )
    observed = [
        np.stack(
            [
                task.wide_targets[n][sites].shift(-lead).loc[issue_times]
                for lead in range(1, task.horizon + 1)
            ],
            -1,
        )
        for n in ("precip", "tmin")
    ]
    samples = {
        "scenarios": (precip, tmin),
        "independent": (shuffle_scenarios(precip), shuffle_scenarios(tmin)),
    }
    for name, evaluate_event in (
        (FROST_EVENT, lambda _, tmin: tmin.min(-1) < 0),
        (RAIN_EVENT, lambda precip, _: precip[..., :3].sum(-1) >= 20),
    ):
        probabilities = {
            k: pd.DataFrame(evaluate_event(*v).mean(0), issue_times, sites).stack()
            for k, v in samples.items()
        }
        print_metrics(
            f"{name}, from {SCENARIO_COUNT}",
            compute_brier_scores(task, truth[name], **probabilities),
        )
    total, rng = observed[0].sum(-1), np.random.default_rng(0)
    for kind, (precip, tmin) in samples.items():
        # A dry week ties with every dry scenario, so the PIT is randomized over the ties.
        below, tied = (precip.sum(-1) < total).mean(0), (precip.sum(-1) == total).mean(0)
        pit = (below + rng.random(total.shape) * tied)[~np.isnan(total)]
        coverage = {
            f"weekly total in {p}%": np.mean(abs(pit - 0.5) <= p / 200) for p in (50, 80, 90)
        }
        print_metrics(kind, coverage | compute_dependence(precip, tmin))
    is_complete = ~np.isnan(observed).any((0, 2, 3))
    print_metrics(
        "observed", compute_dependence(observed[0][is_complete], observed[1][is_complete])
    )


def print_metrics(label: str, metrics: dict[str, float]) -> None:
    print(f"  {label}: " + ", ".join(f"{name} {value:.4f}" for name, value in metrics.items()))


def main() -> None:
    for name, task in tasks.select_tasks_from_arguments(__doc__).items():
        data, truth = localcast.read(task.path), compute_outcomes(task)
        periods = {"train_end": task.train_end, "validation_end": task.validation_end}
        model = localcast.train(data, targets=task.targets, horizon=task.horizon, **periods)
        backtest = model.backtest(data, every=1, events=[FROST_EVENT, RAIN_EVENT])
        print(name)
        first = backtest.to_pandas().query("variable == 'precip' and lead == 1")
        probabilities = first.set_index(["issue_time", "site"])["wet_probability"]
        print_metrics("wet tomorrow", compute_brier_scores(task, truth["wet"], model=probabilities))
        for event in (FROST_EVENT, RAIN_EVENT):
            event_rows = backtest.events[backtest.events["event"] == event].set_index(
                ["issue_time", "site"]
            )
            print_metrics(
                event,
                compute_brier_scores(
                    task, truth[event], model=event_rows["probability"], usual=event_rows["usual"]
                ),
            )
        classes = backtest.event_scores.query("site == 'all' and lead == 1 and system == 'model'")
        print(
            classes[
                [
                    "event",
                    "occurrences",
                    "mean_probability",
                    "frequency",
                    "skill_climatology",
                    "csi",
                ]
            ]
        )
        verify_scenarios(task, model, data)
        single_site = localcast.read(task.table[task.table["site"] == model.sites[0]])
        start = time.perf_counter()
        model.forecast(single_site, scenarios=1000).scenarios.to_pandas()
        print_metrics("1,000 scenarios for one station", {"seconds": time.perf_counter() - start})


if __name__ == "__main__":
    main()
