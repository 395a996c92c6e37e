"""Checks, before training starts, that the training set is of a feasible size."""

from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.data.observations import ObservationDataset
from localcast.data.observed_times import get_observed_times
from localcast.features.data_source import TrainingDataSource

MAX_FORECAST_VALUES_PER_SITE = 400_000_000
"""The limit on time steps × leads × targets."""


def check_training_set_size(
    observations: ObservationDataset, data_source: TrainingDataSource
) -> None:
    """Raise `InputError` if the horizon is too long for the series, or the targets too many."""
    task = data_source.task
    step_count = len(get_observed_times(observations, task.targets))
    max_horizon = step_count // 3
    if task.horizon > max_horizon:
        raise InputError(
            f"A horizon of {task.horizon} steps is too long to learn from {step_count} observed "
            "steps. Give ",
            Option("horizon", max_horizon),
            " or less, or a longer record.",
        )
    value_count = len(data_source.time) * task.horizon * len(task.targets)
    if value_count > MAX_FORECAST_VALUES_PER_SITE:
        raise InputError(
            f"Steps × leads × targets is {value_count:,}, and the limit is "
            f"{MAX_FORECAST_VALUES_PER_SITE:,}. Train on fewer years, or with a shorter ",
            Option("horizon"),
            ".",
        )
