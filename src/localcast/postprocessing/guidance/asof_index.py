"""As-of lookup of NWP runs: the latest value for a valid time that was issued by a given time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.postprocessing.guidance.wind_direction import add_direction_components

LEAD_BITS, TIME_BITS = 16, 28
MAX_LEAD_STEPS = 2**LEAD_BITS - 1
ORIGIN_OFFSET_SECONDS = 2**34
"""Moves the origin of step numbers to the 15th century, so that they are positive."""


def to_step_numbers(times: Any, step: pd.Timedelta) -> IntArray:
    """Return `times` as absolute step numbers, counted from a fixed origin."""
    seconds = pd.DatetimeIndex(times).as_unit("s").asi8 + ORIGIN_OFFSET_SECONDS
    return seconds // int(step.total_seconds())


@dataclass(frozen=True)
class GuidanceIndex:
    """Guidance rows, sorted by site, valid time and issue time.

    Missing values are forward-filled from earlier runs for the same site and valid time. Row 0 is
    an all-NaN sentinel, which every unmatched lookup returns.
    """

    keys: IntArray
    """(row,): the site, valid time and lead, packed into one sortable integer."""
    values: FloatArray
    """(row, column)"""
    leads: IntArray
    """(row, column): the lead time, in steps, of the run that provided the value."""
    first_step: int
    """The step number from which the valid times in `keys` count."""

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, sites: Sequence[str], columns: Sequence[str], step: pd.Timedelta
    ) -> Self:
        """Index a guidance table. Site indices refer to `sites`, and other sites are dropped."""
        site_indices = pd.Index(sites).get_indexer(table["site"])
        table, site_indices = table[site_indices >= 0], site_indices[site_indices >= 0]
        valid_steps = to_step_numbers(table["time"], step)
        leads = np.minimum(valid_steps - to_step_numbers(table["issue_time"], step), MAX_LEAD_STEPS)
        first_step = int(valid_steps.min()) if len(valid_steps) else 0
        keys = _pack_keys(site_indices, valid_steps - first_step, leads)
        order = np.argsort(keys)
        table = add_direction_components(table).reindex(columns=list(columns))
        values = table.to_numpy(np.float32)[order]
        # The sentinel's key is below all others, so every binary search finds a row.
        keys, leads = np.append(-1, keys[order]), np.append(0, leads[order])
        values = np.vstack([np.full((1, len(columns)), np.nan, np.float32), values])
        row_indices = np.arange(len(keys))[:, None]
        fill_rows = np.maximum.accumulate(np.where(np.isnan(values), 0, row_indices))
        fill_rows *= keys[fill_rows] >> LEAD_BITS == keys[:, None] >> LEAD_BITS
        values = np.take_along_axis(values, fill_rows, 0)
        return cls(keys, values, leads[fill_rows].astype(np.int32), first_step)

    def find_rows(
        self, site_indices: IntArray, valid_steps: IntArray, issue_steps: IntArray
    ) -> IntArray:
        """Return the latest row for each valid time issued at or before `issue_steps`, or else 0.

        The arguments broadcast, and times are from `to_step_numbers`.
        """
        leads = np.clip(valid_steps - issue_steps, 0, MAX_LEAD_STEPS)
        query_keys = _pack_keys(site_indices, valid_steps - self.first_step, leads)
        row_indices = np.maximum(np.searchsorted(self.keys, query_keys, "right") - 1, 0)
        is_match = self.keys[row_indices] >> LEAD_BITS == query_keys >> LEAD_BITS
        return row_indices * (is_match & (valid_steps >= self.first_step))

    def has_future_guidance(self, issue_steps: IntArray) -> BoolArray:
        """Return whether any row issued by each of `issue_steps` has a later valid time."""
        row_valid_steps = (self.keys[1:] >> LEAD_BITS) % 2**TIME_BITS + self.first_step
        row_issue_steps = row_valid_steps - (MAX_LEAD_STEPS - self.keys[1:] % 2**LEAD_BITS)
        issued_counts = np.searchsorted(np.sort(row_issue_steps), issue_steps, "right")
        expired_counts = np.searchsorted(np.sort(row_valid_steps), issue_steps, "right")
        return issued_counts > expired_counts


def _pack_keys(site_indices: IntArray, valid_steps: IntArray, leads: IntArray) -> IntArray:
    """Return keys that sort by site, valid time and descending lead."""
    prefix = (site_indices.astype(np.int64) << TIME_BITS) + valid_steps
    return (prefix << LEAD_BITS) + MAX_LEAD_STEPS - leads
