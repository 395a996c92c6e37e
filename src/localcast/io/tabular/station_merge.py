"""Grouping of tables without a site column into sites, and application of the `site` option."""

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from itertools import takewhile

import numpy as np

from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.variables import VARIABLES
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular.parsed_table import ParsedTable

_SECONDS_PER_DAY = 86400
_MAX_SEPARATION_DEGREES = 0.1
"""Tables whose latitudes or longitudes differ by more than this belong to different sites."""
_MAX_IGNORED_OVERLAP_DAYS = 31
"""Successive files of one site can overlap by this much, with revised values."""
_VALUE_TOLERANCE = 0.06
"""Covers the rounding of values to one decimal."""
_MIN_AGREEMENT_FRACTION = 0.8
"""Overlapping tables are one site if this fraction of their values agree."""


class _SortedSeries:
    """A table's coordinates, and its values sorted by time. Times are Unix seconds."""

    def __init__(self, table: ParsedTable) -> None:
        order = np.argsort(table.times, kind="stable")
        self.times = table.times[order].astype(np.int64)
        self.start, self.end = int(self.times[0]), int(self.times[-1])
        self.values = {column.name: column.values[order] for column in table.columns}
        self.lat, self.lon = table.coordinates[["lat", "lon"]].to_numpy()[0].tolist()
        self.is_sub_daily = table.is_sub_daily


@dataclass
class _SiteGroup:
    """The tables of one site."""

    tables: list[ParsedTable] = field(default_factory=list)
    name: str | None = None


def apply_site_option(
    tables: list[ParsedTable],
    options: ReadOptions,
    stored_schema: InferredSchema,
    inferred_schema: InferredSchema,
) -> None:
    """Rename the data's only site to `options.site`, and record its former name.

    With a model's stored options, only the site that was renamed in training is renamed, so that
    another station's file is not mistaken for it.
    """
    site_names = {name for table in tables for name in table.sites.categories}
    inferred_schema.renamed_site = stored_schema.renamed_site
    if options.site is None:
        return
    if not options.inferred_schema and len(site_names) == 1 and tables[0].has_site_names:
        inferred_schema.renamed_site = site_names.pop()
    for table in tables:
        if list(table.sites.categories) == [inferred_schema.renamed_site]:
            table.set_site_name(options.site)


def assign_site_names(tables: list[ParsedTable], site: str | None) -> bool:
    """Assign a site to every table. Return False if there is one site, named only by a file name.

    Unnamed tables are one site if they are consecutive in time, duplicate each other's values, or
    hold different variables.
    """
    unnamed_tables = [table for table in tables if not table.has_site_names]
    named_tables = [table for table in tables if table.has_site_names]
    site_names = {name for table in named_tables for name in table.sites.categories}
    if site is not None and not unnamed_tables and site not in site_names:
        tables[0].diagnostics.append(Diagnostic("site_option_ignored", site=site))
    groups = []
    if len(site_names) == 1 and site is None:
        groups.append(_SiteGroup(named_tables, *site_names))
    get_series = cache(_SortedSeries)
    for table in unnamed_tables:
        compatible_groups = [
            group
            for group in groups
            if site
            or all(_is_same_site(get_series(table), get_series(other)) for other in group.tables)
        ]
        if not compatible_groups:
            compatible_groups = [_SiteGroup(name=site)]
            groups += compatible_groups
        best_group = max(compatible_groups, key=lambda group: _compute_similarity(table, group))
        best_group.tables.append(table)
    for group in groups:
        name = group.name or _derive_site_name(group, groups)
        while not group.name and name in site_names:
            name += " (2)"
        site_names.add(name)
        for table in group.tables:
            table.set_site_name(name)
    return bool(named_tables) or site is not None or len(groups) > 1


def _compute_similarity(table: ParsedTable, group: _SiteGroup) -> float:
    """Return the highest similarity, 0 to 1, of the table's label to the group's last three."""
    label = table.raw_table.label
    return max(
        (
            SequenceMatcher(None, label, other.raw_table.label).ratio()
            for other in group.tables[-3:]
        ),
        default=0,
    )


def _is_same_site(left: _SortedSeries, right: _SortedSeries) -> bool:
    """Return False if the coordinates, or the values in a long overlap, show two sites."""
    if (
        abs(left.lat - right.lat) > _MAX_SEPARATION_DEGREES
        or abs(left.lon - right.lon) > _MAX_SEPARATION_DEGREES
    ):
        return False
    start, end = max(left.start, right.start), min(left.end, right.end)
    common_names = left.values.keys() & right.values.keys()
    common_names = common_names & VARIABLES.keys() or common_names
    if start > end or not common_names or left.is_sub_daily != right.is_sub_daily:
        return True
    # Every pair of files is compared, so only about 200 times of the overlap are sampled.
    start_index, stop_index = np.searchsorted(left.times, (start, end + 1))
    left_indices = np.arange(start_index, stop_index, max(1, (stop_index - start_index) // 200))
    right_indices = np.searchsorted(right.times, left.times[left_indices])
    is_matched = right.times[right_indices] == left.times[left_indices]
    overlap_days = (end - start) / _SECONDS_PER_DAY + 1
    if len(left_indices) and not left.is_sub_daily:
        overlap_days *= is_matched.mean()
    longer_days = max(left.end - left.start, right.end - right.start) / _SECONDS_PER_DAY
    if overlap_days <= min(_MAX_IGNORED_OVERLAP_DAYS, longer_days / 4):
        return True
    left_indices, right_indices = left_indices[is_matched], right_indices[is_matched]
    left_values = np.concatenate([left.values[name][left_indices] for name in common_names])
    right_values = np.concatenate([right.values[name][right_indices] for name in common_names])
    # Any two rain gauges agree on a dry day, so pairs of zeros are excluded.
    is_informative = np.isfinite(left_values + right_values) & (
        (left_values != 0) | (right_values != 0)
    )
    match_count = (np.abs(left_values - right_values) < _VALUE_TOLERANCE)[is_informative].sum()
    return bool(is_matched.any() and match_count >= _MIN_AGREEMENT_FRACTION * is_informative.sum())


def _derive_site_name(group: _SiteGroup, groups: list[_SiteGroup]) -> str:
    """Return the common prefix, in whole tokens, of the names of the group's files.

    The worksheet's name replaces the file's if the workbook also holds other sites.
    """
    other_filenames = {
        table.raw_table.filename for other in groups if other is not group for table in other.tables
    }
    candidates = [
        raw_table.worksheet_name
        if raw_table.worksheet_name and raw_table.filename in other_filenames
        else raw_table.stem
        for raw_table in (table.raw_table for table in group.tables)
    ]
    if len(set(candidates)) == 1:
        return candidates[0]
    token_columns = zip(
        *(re.findall(r"\d+|[^\W\d_]+|.", name) for name in candidates), strict=False
    )
    common_tokens = takewhile(lambda tokens: len(set(tokens)) == 1, token_columns)
    prefix = "".join(tokens[0] for tokens in common_tokens)
    return prefix.rstrip(" _-.(") if len(prefix) > 2 else candidates[0]
