"""A table with parsed times, sites and numbers. Later stages resolve its units and time zone."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from localcast.core.array_utils import DatetimeArray, FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.unit_basis import UnitBasis
from localcast.data.provenance import ColumnUse
from localcast.io.tabular.formats.file_format import FileFormat
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT, DATA_KIND_COLUMN
from localcast.io.tabular.raw_table import RawTable

END_LABELLED_KEY = "closes_day"
"""The metadata key that is set if a daily row with a midnight timestamp covers the day before."""


@dataclass
class ParsedColumn:
    """One numeric column. Each array has shape (row,)."""

    header: str
    name: str
    """The variable, or a normalised form of `header` for a custom column."""
    schema_key: str
    """Identifies the file format and header in an `InferredSchema`. It is stored with models."""
    values: FloatArray
    quality_flags: NDArray[np.uint8]
    """The `QualityFlag` of each rejected value, else 0."""
    raw_values: pd.Series
    unit: str | None = None
    """The unit of `values`, or None until it is resolved."""
    unit_basis: UnitBasis | None = None
    unit_basis_names: tuple[str, ...] = ()
    """See `ColumnMapping.unit_basis_names`."""
    is_unit_assumed: bool = False
    """True if the unit is an assumption that the user should confirm."""
    period_seconds: IntArray | None = None
    """For precipitation: the seconds that each value covers, or 0 where that is not stated."""

    def get_valid_values(self) -> FloatArray:
        """Return `values` with NaN where they are flagged."""
        return np.where(self.quality_flags == 0, self.values, np.nan)


@dataclass(eq=False)
class ParsedTable:
    """The dated rows of one raw table. `times` are as written until they are converted to UTC."""

    raw_table: RawTable
    """The source, without its raw values."""
    file_format: FileFormat
    metadata: dict[str, str]
    """The site, coordinates and time conventions that the file states."""
    times: DatetimeArray
    utc_offsets: FloatArray | None
    """Each row's UTC offset in seconds, if the file states it."""
    day_first: bool | None
    sites: pd.Categorical
    """The site of each row, or "" until an unnamed table is assigned one."""
    coordinates: pd.DataFrame
    """The columns `COORDINATE_NAMES`, indexed by the categories of `sites`."""
    columns: list[ParsedColumn]
    column_uses: dict[str, ColumnUse] = field(default_factory=dict)
    """Header -> the use of each column that is not in `columns`, for the provenance table."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    is_sub_daily: bool = False
    is_guidance: bool = False
    """True for NWP runs, whose rows are not one time series."""
    local_times: DatetimeArray | None = None
    """Sub-daily `times` in local time. It is set when they are converted to UTC."""

    @property
    def is_validated(self) -> bool:
        """Whether localcast wrote the table, so that its units and amounts need no inference."""
        return self.file_format is CANONICAL_FORMAT and DATA_KIND_COLUMN in self.raw_table.header

    @property
    def has_site_names(self) -> bool:
        """Whether the rows have a site name."""
        return list(self.sites.categories) != [""]

    def set_site_name(self, name: str) -> None:
        """Rename the table's only site to `name`."""
        self.sites = self.sites.rename_categories([name])
        self.coordinates = self.coordinates.set_axis([name])
