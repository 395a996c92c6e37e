"""The presets' model: RNNs that map a sliding window of scaled values to a point forecast."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import BoolArray, FloatArray, IntArray, has_any_valid
from localcast.core.bounding_box import compute_bounding_box
from localcast.core.config import NetworkConfig
from localcast.core.executor import Executor
from localcast.core.presets import PresetConfig
from localcast.features.batch import ObservationBatch
from localcast.features.rolling import compute_rolling_sums
from localcast.features.targets import build_target_windows, compute_target_mask
from localcast.models.window_rnn.scaling import (
    ColumnScaler,
    build_time_and_position_features,
    extract_raw_columns,
    list_column_variables,
)
from localcast.nn.samplers import WindowDataset
from localcast.nn.window_ensemble import TrainValidationSplit, WindowEnsemble

logger = logging.getLogger(__name__)

MIN_OBSERVED_WINDOW_FRACTION = 0.25
"""Low enough to accept three-hourly reports on an hourly time grid."""


@dataclass(frozen=True)
class WindowRNN:
    """A scaler and a network ensemble over the columns of `extract_raw_columns`."""

    window: int
    scaler: ColumnScaler
    bounding_box: FloatArray | None
    """The area of a network that is pooled over sites. If None, each site has its own networks."""
    ensemble: WindowEnsemble
    layout_version: int = 1
    """Identifies the columns of `build_window_inputs` and their order."""

    @classmethod
    def fit(
        cls,
        batch: ObservationBatch,
        train_step_count: int,
        all_coordinates: FloatArray,
        preset: PresetConfig,
        config: NetworkConfig,
        device: str,
        progress: Callable[[float], None],
        executor: Executor,
    ) -> Self:
        """Fit the scaler and networks to the first `train_step_count` steps; validate on the rest.

        `all_coordinates` (site, 2) covers all sites, of which `batch` may be a sample.
        """
        task = batch.task
        values = extract_raw_columns(batch, task.variables)
        target_count = len(list_column_variables(task.targets))
        _, step_count, column_count = values.shape
        bounding_box = compute_bounding_box(all_coordinates) if preset.pools_sites else None
        group_ids = _get_group_ids(batch, bounding_box)
        group_count = group_ids[-1] + 1
        samples = values[:, :train_step_count].reshape(group_count, -1, column_count)
        scaler = ColumnScaler.fit(preset.scaler, samples)
        targets = build_target_windows(
            scaler.transform(values, group_ids)[..., :target_count], task.horizon
        )
        masks = split_issue_times(batch, train_step_count, config.window)
        split_rows = [np.flatnonzero(mask) for mask in masks]
        splits = [
            TrainValidationSplit(
                *(rows[group_ids[rows // step_count] == group] for rows in split_rows)
            )
            for group in range(group_count)
        ]
        logger.debug("Training on %d windows and validating on %d.", *map(len, split_rows))
        windows = WindowDataset(
            build_window_inputs(batch, scaler, bounding_box, config.window), config.window
        )
        networks = WindowEnsemble.fit(windows, targets, splits, config, device, progress, executor)
        return cls(config.window, scaler, bounding_box, networks)

    @property
    def context_length(self) -> int:
        """The steps that a forecast reads: one window, and another for forward-filling its gaps."""
        return 2 * self.window

    def predict(self, batch: ObservationBatch, issue_indices: IntArray) -> FloatArray:
        """Return (site, issue, lead, target column), in the units of the variables."""
        group_ids, task = _get_group_ids(batch, self.bounding_box), batch.task
        windows = WindowDataset(
            build_window_inputs(batch, self.scaler, self.bounding_box, self.window), self.window
        )
        rows = np.arange(len(group_ids))[:, None] * len(batch.time) + issue_indices
        target_count = len(list_column_variables(task.targets))
        scaled = np.empty((*rows.shape, task.horizon, target_count), np.float32)
        for group in np.unique(group_ids):
            site_mask = group_ids == group
            outputs = self.ensemble.predict(group, windows, rows[site_mask].ravel())
            scaled[site_mask] = outputs.reshape(-1, *scaled.shape[1:])
        selection = np.s_[group_ids, None, None, :target_count]
        return scaled * self.scaler.scale[selection] + self.scaler.offset[selection]


def build_window_inputs(
    batch: ObservationBatch, scaler: ColumnScaler, bounding_box: FloatArray | None, window: int
) -> FloatArray:
    """Return (site, time, input): the scaled columns and, if pooled, the time and position."""
    values = extract_raw_columns(batch, batch.task.variables)
    columns = [scaler.impute_and_transform(values, _get_group_ids(batch, bounding_box), window)]
    if bounding_box is not None:
        columns.append(build_time_and_position_features(batch, bounding_box))
    return np.concatenate(columns, -1, dtype=np.float32)


def split_issue_times(
    batch: ObservationBatch, train_step_count: int, window: int
) -> tuple[BoolArray, BoolArray]:
    """Return the masks (site, time) of the issue times for training and for validation.

    An issue time needs a full window with `MIN_OBSERVED_WINDOW_FRACTION` of its steps observed, and
    an observed target. All its leads must lie in one of the two periods.
    """
    horizon, time_indices = batch.task.horizon, np.arange(len(batch.time))
    is_observed = has_any_valid(batch.values[..., : batch.task.target_channel_count], -1)
    observed_counts = compute_rolling_sums(is_observed[..., None] * 1.0, [window])[0][..., 0]
    is_usable = (
        compute_target_mask(is_observed, horizon)
        & (observed_counts >= window * MIN_OBSERVED_WINDOW_FRACTION)
        & (time_indices >= window - 1)
    )
    train_mask = is_usable & (time_indices + horizon < train_step_count)
    return train_mask, is_usable & (time_indices >= train_step_count - 1)


def _get_group_ids(batch: ObservationBatch, bounding_box: FloatArray | None) -> IntArray:
    """Return (site,): the index of the scaler row and the networks that each site uses."""
    return batch.site_indices if bounding_box is None else np.zeros_like(batch.site_indices)
