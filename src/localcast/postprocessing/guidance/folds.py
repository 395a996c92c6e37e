"""Purged, blocked cross-validation folds over the days that have guidance."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from localcast.core.array_utils import BoolArray, IntArray
from localcast.features.calendar import count_steps
from localcast.features.cross_validation import FOLD_COUNT, build_purged_train_masks
from localcast.features.task import ForecastTask

MIN_BLOCK_DAYS = 14


@dataclass(frozen=True)
class SampleFolds:
    """The validation fold of each sample, and the purged training samples of each fold."""

    ids: IntArray
    """Shape (sample,)."""
    train_masks: BoolArray
    """Shape (fold, sample)."""

    def select(self, sample_indices: IntArray | slice) -> Self:
        return type(self)(self.ids[sample_indices], self.train_masks[:, sample_indices])


def assign_day_folds(day_indices: IntArray, task: ForecastTask) -> tuple[SampleFolds, IntArray]:
    """Assign consecutive blocks of `day_indices` to the folds in round-robin order.

    Returns the folds of all days from 0 to the last (-1 without guidance), and the first day of
    each block. A block is at least twice as long as the purge interval, unless there are too few
    days for two blocks in each fold.
    """
    unique_days = np.unique(day_indices)
    # Issue times share a target if they are less than a horizon apart.
    overlap_days = math.ceil((task.horizon - 1) / count_steps(1, task.step))
    block_days = max(MIN_BLOCK_DAYS, 2 * overlap_days)
    block_days = min(block_days, max((len(unique_days) - 1) // (2 * FOLD_COUNT), 1))
    fold_ids = np.full(unique_days.max(initial=0) + 1, -1)
    fold_ids[unique_days] = np.arange(len(unique_days)) // block_days % FOLD_COUNT
    train_masks = build_purged_train_masks(fold_ids, FOLD_COUNT, min(overlap_days, block_days // 2))
    return SampleFolds(fold_ids, train_masks), unique_days[::block_days]
