"""The definition of a data provider's file format."""

from dataclasses import dataclass, field
from typing import Literal

from localcast.io.column_aliases import normalize_name, strip_brackets


@dataclass(frozen=True)
class ColumnSpec:
    """The definition of one column in a file format."""

    variable: str | None
    """None for a column that is not the variable that its header suggests."""
    unit: str | None = None
    """None if the provider offers several, so that the header or the values must determine it."""
    missing_codes: tuple[float, ...] = ()
    """Replaces the format's `missing_codes` for this column."""
    trace_code: float | None = None
    """The value that denotes trace precipitation."""
    reject_pattern: str | None = None
    """Replaces the format's `reject_pattern` for this column."""
    omits_thousands_digit: bool = False
    """True if 1012.1 is written as 012.1."""


@dataclass(frozen=True)
class FileFormat:
    """The columns, units, flags and time convention of one provider's files."""

    name: str
    """The display name."""
    schema_key: str = field(kw_only=True)
    """The prefix of this format's columns in stored inferred schemas. It must never change."""
    signatures: tuple[str, ...] = ()
    """Space-separated sets of headers. A table has this format if it has all of any one set."""
    columns: dict[str, ColumnSpec] = field(default_factory=dict)
    """By header. Of two columns for one variable, the earlier is preferred."""
    station_pattern: str = ""
    """A regular expression that the "station" column must also match, if the headers are common."""
    missing_codes: tuple[float, ...] = ()
    """Values that denote missing data in any column."""
    flag_suffix: str | None = None
    """Appended to a column's header, it gives the header of that column's quality flags."""
    reject_pattern: str | None = None
    """A regular expression for the flags, after a number or in a flag column, that reject it."""
    site_columns: tuple[str, ...] = ()
    """Headers whose concatenated values identify the site, in place of the generic detection."""
    row_filter: tuple[str, str] | None = None
    """A header, and a regular expression for its values in the rows that are routine reports."""
    time_reference: Literal["utc", "standard", "solar"] | None = None
    """The reference of the times of day. "standard" is local time without daylight saving."""
    supports_customary_units: bool = False
    """True if the format also exists in US customary units, with whole degrees."""
    supports_tenths: bool = False
    """True if the format also exists in integer tenths of metric units."""
    is_reanalysis: bool = False
    accumulation: str = "step"
    """The period that sub-daily precipitation covers, as a value of the `accumulation` option."""
    dry_marker: str | None = None
    """A raw value that denotes zero precipitation."""
    ungauged_site_pattern: str | None = None
    """A regular expression for the sites at which the provider writes 0 for unmeasured rain."""
    infers_accumulation: bool = False
    """True if a convention inferred from the values can override `accumulation`."""

    def find_column_spec(self, header: str) -> tuple[int, ColumnSpec] | None:
        """Return the index in `columns` of the entry that matches `header`, and that entry."""
        for index, (name, spec) in enumerate(self.columns.items()):
            if make_match_key(name) == make_match_key(header):
                return index, spec
        return None


def make_match_key(name: str) -> str:
    """Return the header `name` without case, spacing and bracketed units."""
    return normalize_name(strip_brackets(name)).replace("_", "")
