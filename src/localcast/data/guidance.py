"""NWP guidance that has been aligned to the sites and the time grid of some observations."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from localcast.core.diagnostics import Diagnostic

DEFAULT_SOURCE = "guidance"
"""The name of the NWP model in a table that does not name one."""
CASE_COLUMNS = ["site", "issue_time", "time"]
KEY_COLUMNS = ["source", "member", *CASE_COLUMNS]


@dataclass(frozen=True, eq=False)
class GuidanceDataset:
    """Forecasts of numerical weather prediction (NWP) models, in localcast's units."""

    forecasts: pd.DataFrame
    """`KEY_COLUMNS`, which are unique together, then a float column for each variable.

    `source` names the NWP model, and `member` is 0 for a deterministic one. Sites and valid times
    (`time`) are those of the observations. `issue_time` is the first issue step that may use the
    row. The rows of each member are sorted by site, time and issue time.
    """
    paths: tuple[Path, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    """What the reader read, assumed and masked."""
    accumulations: dict[str, str] = field(default_factory=dict)
    """The convention of each precipitation column, the prior for later files of a single run."""

    def __post_init__(self) -> None:
        leading_columns = list(self.forecasts.columns[: len(KEY_COLUMNS)])
        if leading_columns != KEY_COLUMNS:
            raise ValueError(f"forecasts starts with {leading_columns}, expected {KEY_COLUMNS}.")
        if (self.forecasts["time"] < self.forecasts["issue_time"]).any():
            raise ValueError("forecasts has a valid time before its issue_time.")

    @classmethod
    def from_deterministic_table(
        cls,
        table: pd.DataFrame,
        paths: tuple[Path, ...] = (),
        diagnostics: tuple[Diagnostic, ...] = (),
        accumulations: dict[str, str] | None = None,
    ) -> Self:
        """Wrap the `table` of one unnamed model, which has `CASE_COLUMNS` and the variables."""
        zeros = np.zeros(len(table), np.int8)
        source = pd.Categorical.from_codes(zeros, [DEFAULT_SOURCE])
        columns = [*KEY_COLUMNS, *table.columns.drop(CASE_COLUMNS)]
        forecasts = table.assign(source=source, member=zeros)[columns]
        return cls(forecasts, paths, diagnostics, accumulations or {})

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.forecasts.columns[len(KEY_COLUMNS) :])

    @cached_property
    def mean_table(self) -> pd.DataFrame:
        """`CASE_COLUMNS` and the variables, averaged over members and then equally over sources.

        Rows are sorted by site, time and issue time. Wind direction is a circular mean.
        """
        table = self.forecasts
        if (table[["source", "member"]].nunique() <= 1).all():
            return table.drop(columns=["source", "member"])
        keys = ["site", "time", "issue_time"]
        values = table.set_index(["source", *keys])[list(self.variables)]

        def compute_mean(values: pd.DataFrame) -> pd.DataFrame:
            return values.groupby(["source", *keys]).mean().groupby(keys).mean()

        means = compute_mean(values)
        if "wind_direction" in means:
            radians = np.radians(values[["wind_direction"]])
            angle = np.arctan2(compute_mean(np.sin(radians)), compute_mean(np.cos(radians)))
            # Without rounding, an angle just below 0 would become 360.
            means["wind_direction"] = np.degrees(angle).round(6) % 360
        return means.reset_index()[[*CASE_COLUMNS, *self.variables]]

    def select_rows(self, row_mask: pd.Series) -> Self:
        """Return the dataset with the rows of `forecasts` where `row_mask` is True."""
        return replace(self, forecasts=self.forecasts[row_mask])
