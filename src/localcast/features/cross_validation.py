"""Blocked, purged cross-validation over issue times."""

import math

import numpy as np

from localcast.core.array_utils import BoolArray, IntArray
from localcast.features.calendar import count_steps
from localcast.features.task import ForecastTask

FOLD_COUNT = 4
FOLD_BLOCK_DAYS = 73
"""Five blocks a year, so that four folds each get every season. A long horizon takes a multiple."""


def assign_blocked_folds(
    has_target: BoolArray, is_validation: BoolArray, task: ForecastTask
) -> IntArray:
    """Return the fold of each issue time. Both masks and the result have shape (time,).

    The validation period is in fold 0. From the last to the first, each block of the training
    period joins the fold that has the fewest issue times with a target so far.
    """
    cumulative_counts, issue_count = np.cumsum(has_target), has_target.sum()
    # A validation period longer than one fold keeps only its end together.
    is_validation = is_validation & (cumulative_counts > issue_count * (1 - 1 / FOLD_COUNT))
    block_length = count_steps(FOLD_BLOCK_DAYS, task.step)
    block_length *= math.ceil(2 * task.horizon / block_length)
    block_length = min(block_length, max(issue_count // (3 * FOLD_COUNT), 1))
    block_ids = np.where(is_validation, -1, cumulative_counts // block_length)
    fold_ids = np.zeros(len(block_ids), int)
    fold_sizes = np.zeros(FOLD_COUNT)
    fold_sizes[0] = np.sum(has_target & is_validation)
    for block_id in range(block_ids.max(), -1, -1):
        fold = fold_sizes.argmin()
        fold_ids[block_ids == block_id] = fold
        fold_sizes[fold] += np.sum(has_target[block_ids == block_id])
    return fold_ids


def build_purged_train_masks(fold_ids: IntArray, fold_count: int, purge_steps: int) -> BoolArray:
    """Return (fold, time): True at times more than `purge_steps` from every time in the fold.

    `fold_ids` has shape (time,). With `purge_steps` one less than the horizon, no training target
    is also a held-out target.
    """
    window = np.ones(2 * purge_steps + 1)
    overlaps = [np.convolve(fold_ids == fold, window) for fold in range(fold_count)]
    return np.array(overlaps)[:, purge_steps : purge_steps + len(fold_ids)] == 0
