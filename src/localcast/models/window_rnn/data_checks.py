"""Checks that the data suits a window RNN."""

import numpy as np

from localcast.core.config import Settings
from localcast.core.errors import InputError
from localcast.core.formatting import format_list
from localcast.core.options import Option
from localcast.features.batch import ObservationBatch
from localcast.features.data_source import TrainingDataSource
from localcast.models.window_rnn.predictor import split_issue_times

MIN_WINDOW_COUNT = 8


def validate_sites(data_source: TrainingDataSource, settings: Settings) -> None:
    """Raise `InputError` for too many per-site networks, or pooled sites without a position."""
    site_names, pools_sites = np.array(data_source.site_names), settings.preset_config.pools_sites
    max_site_count = len(data_source.sampled_site_indices)
    if not pools_sites and max_site_count < len(site_names):
        raise InputError(
            f"The {settings.preset or settings.model_type} model trains a network for each site, "
            f"and the grid has {len(site_names):,} cells. Keep at most {max_site_count} with ",
            Option("box"),
            " or ",
            Option("point"),
            ", or use the era5 preset.",
        )
    sites_without_position = list(site_names[np.isnan(data_source.coordinates).any(1)])
    if pools_sites and len(site_names) > 1 and sites_without_position:
        raise InputError(
            f"The {settings.preset} preset tells sites apart by their position, which is not known "
            f"for {format_list(sites_without_position)}. Add lat and lon columns, or leave out ",
            Option("preset"),
            ".",
        )


def validate_window_counts(
    batch: ObservationBatch, train_step_count: int, window: int, site_names: tuple[str, ...]
) -> None:
    """Raise `InputError` if there are too few windows for training or for calibration."""
    task = batch.task
    for target in task.targets:
        target_batch = batch.select_variables(task.select_target(target))
        train_mask, validation_mask = split_issue_times(target_batch, train_step_count, window)
        has_values = ~np.isnan(target_batch.values).all((1, 2))
        is_too_short = (train_mask.sum(1) < MIN_WINDOW_COUNT) & has_values
        if is_too_short.any():
            short_sites = format_list(
                [site_names[site] for site in batch.site_indices[is_too_short]]
            )
            raise InputError(
                f"The training period has under {MIN_WINDOW_COUNT} windows of {window} steps of "
                f"{target}, with {task.horizon} more to forecast, at {short_sites}. "
                "Give a longer record, a later ",
                Option("train_end"),
                " or a shorter ",
                Option("window"),
                ".",
            )
        step_count = validation_mask.any(0).sum()
        min_step_count = MIN_WINDOW_COUNT + task.horizon - 1
        if step_count < min_step_count:
            raise InputError(
                f"A preset is calibrated on validation errors, which needs {min_step_count} steps "
                f"of {target} after ",
                Option("train_end"),
                f", and there are {step_count}. Give an earlier ",
                Option("train_end"),
                ", a shorter ",
                Option("horizon"),
                " or a longer record.",
            )
