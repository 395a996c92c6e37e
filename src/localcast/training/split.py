"""Chronological split of the observations into training, validation and test periods."""

import pandas as pd

from localcast.core.config import Settings
from localcast.core.errors import InputError
from localcast.core.formatting import format_count, format_timestamp
from localcast.core.options import Option
from localcast.core.variables import VARIABLES
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.features.calendar import DAYS_PER_YEAR, count_steps
from localcast.features.loading import MIN_HISTORY_STEPS
from localcast.inference.model_artifact import TrainingPeriods
from localcast.io.time_arguments import parse_time_argument

MAX_TEST_YEARS, MAX_VALIDATION_YEARS = 3, 2
MIN_YEARS_FOR_ANNUAL_HOLDOUT = 3.5
"""A shorter series cannot spare whole years, and holds out `SHORT_SERIES_HOLDOUT_FRACTION`."""
SHORT_SERIES_HOLDOUT_FRACTION = 0.15
MIN_GUIDED_TRAINING_FRACTION = 0.7
"""At least this fraction of the steps with guidance precedes a default holdout period."""


def choose_split(
    observations: ObservationDataset, settings: Settings, guidance: GuidanceDataset | None = None
) -> TrainingPeriods:
    """Return the split, deriving the ends that `settings` omits from the number of observed days.

    Guidance often covers only the last few years, so a default holdout period is shortened to
    leave most of it for training.
    """
    step = observations.step
    times = get_observed_times(observations, settings.targets or tuple(VARIABLES))
    if times.empty:
        times = get_observed_times(observations, observations.variables)
    train_end, validation_end = (
        None if value is None else parse_time_argument(value, name, observations, period_end=True)
        for name, value in (
            ("train_end", settings.train_end),
            ("validation_end", settings.validation_end),
        )
    )
    _validate_split_ends(times, train_end, validation_end, step)
    # Every step of an observed day counts: a day of three-hourly reports on an hourly time grid
    # samples as much weather as a complete one.
    all_times = pd.date_range(times[0], times[-1], freq=step)
    times = all_times[all_times.normalize().isin(times.normalize())]
    preset_fraction = settings.preset_config.test_fraction
    guided_times = (
        times[times.isin(guidance.mean_table["time"].unique())] if guidance else times[:0]
    )

    def count_holdout_steps(candidate_times: pd.DatetimeIndex, max_years: int) -> int:
        step_count = _count_default_holdout(len(candidate_times), step, preset_fraction, max_years)
        guided_candidates = guided_times[guided_times <= candidate_times[-1]]
        if guided_candidates.empty:
            return step_count
        boundary_index = int(MIN_GUIDED_TRAINING_FRACTION * (len(guided_candidates) - 1))
        return min(step_count, max((candidate_times > guided_candidates[boundary_index]).sum(), 1))

    if validation_end is None:
        test_step_count = count_holdout_steps(times, MAX_TEST_YEARS)
        if train_end is not None:
            test_step_count = min(test_step_count, (times > train_end).sum() // 2)
        validation_end = times[-1 - test_step_count]
    validation_end = min(validation_end, observations.time[-1])
    if train_end is None:
        fit_times = times[times <= validation_end]
        train_end = fit_times[-1 - count_holdout_steps(fit_times, MAX_VALIDATION_YEARS)]
    return TrainingPeriods(times[0], min(train_end, validation_end), validation_end)


def _validate_split_ends(
    observed_times: pd.DatetimeIndex,
    train_end: pd.Timestamp | None,
    validation_end: pd.Timestamp | None,
    step: pd.Timedelta,
) -> None:
    """Raise `InputError` if the ends are out of order or leave too few steps for training."""
    fit_times = observed_times
    if validation_end is not None:
        fit_times = observed_times[observed_times <= validation_end]
    if len(fit_times) < MIN_HISTORY_STEPS:
        parts: list[str | Option] = [
            f"The record has {format_count(len(fit_times), 'step')} with observations"
        ]
        if validation_end is not None:
            parts += [
                " through ",
                Option("validation_end"),
                f" {format_timestamp(validation_end, step)}",
            ]
        parts.append(f", and training needs at least {MIN_HISTORY_STEPS}. ")
        if len(observed_times) < MIN_HISTORY_STEPS:
            raise InputError(*parts, "Give a longer record.")
        raise InputError(*parts, "Give a later ", Option("validation_end"), ".")
    first_time, last_time = observed_times[0], validation_end or observed_times[-1]
    if train_end is not None and not first_time <= train_end <= last_time:
        raise InputError(
            Option("train_end"),
            f" {format_timestamp(train_end, step)} must lie from the first observation, "
            f"{format_timestamp(first_time, step)}, to the end of validation, "
            f"{format_timestamp(last_time, step)}.",
        )


def _count_default_holdout(
    step_count: int, step: pd.Timedelta, preset_fraction: float | None, max_years: int
) -> int:
    """Return how many of `step_count` steps to hold out.

    This is `preset_fraction` of them if given. Otherwise it is about a fifth, in whole years so
    that all seasons have equal weight.
    """
    year_count = step_count / count_steps(DAYS_PER_YEAR, step)
    if preset_fraction or year_count < MIN_YEARS_FOR_ANNUAL_HOLDOUT:
        return round((preset_fraction or SHORT_SERIES_HOLDOUT_FRACTION) * step_count)
    return count_steps(int(min(round(year_count / 5), max_years) * DAYS_PER_YEAR), step)
