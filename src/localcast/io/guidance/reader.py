"""The guidance reader: parse NWP tables, match their sites, align their times, and validate."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from localcast.core.array_utils import IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.formatting import format_list
from localcast.core.variables import DAY, VARIABLES
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.io.column_aliases import normalize_name
from localcast.io.grid_detection import UnexpectedGridError
from localcast.io.guidance.alignment import KEY_COLUMNS, align_guidance, select_latest_rows
from localcast.io.guidance.deaccumulation import deaccumulate_guidance
from localcast.io.guidance.parser import parse_guidance_tables
from localcast.io.guidance.quality_control import (
    mask_invalid_guidance_series,
    reject_analysis_as_guidance,
    reject_mixed_models,
    reject_unlabeled_fahrenheit,
)
from localcast.io.inferred_schema import InferredSchema
from localcast.io.tabular import files
from localcast.io.tabular.parsed_table import ParsedTable
from localcast.io.tabular.table_provenance import build_table_provenance

logger = logging.getLogger(__name__)


def read_guidance(source: Any, observations: ObservationDataset) -> GuidanceDataset:
    """Read guidance from a file, a directory, a DataFrame, a Dataset, or a list of these.

    In `source`, `issue_time` is when a run became available: either a date in the calendar of
    `observations`, or a time that is in UTC unless it has an offset.
    """
    if isinstance(source, GuidanceDataset):
        return source
    input_files = files.list_input_files(source)
    try:
        tables_by_file = files.read_raw_tables(input_files, observations.read_options.encoding)
        raw_tables = [raw_table for file_tables in tables_by_file for raw_table in file_tables]
    except UnexpectedGridError as error:
        raise InputError(
            "Guidance cannot be a grid. Give a table of site, issue_time, time and the forecasts."
        ) from error
    previous_schema = InferredSchema.from_options(observations.read_options)
    parsed_tables = parse_guidance_tables(raw_tables, previous_schema, observations.step >= DAY)
    accumulations = deaccumulate_guidance(parsed_tables, previous_schema.guidance_accumulations)
    tables = [parsed.table for parsed in parsed_tables]
    labels = [table.raw_table.label for table in tables]
    diagnostics: list[Diagnostic] = []
    sites = observations.sites.sort_values()
    site_indices = _match_guidance_sites(tables, sites, diagnostics)
    aligned_tables = [
        align_guidance(parsed, indices, observations, diagnostics)
        for parsed, indices in zip(parsed_tables, site_indices, strict=True)
    ]
    reject_mixed_models(aligned_tables, labels)
    rows = _merge_rows(pd.concat(aligned_tables, ignore_index=True), sites, labels[0], diagnostics)
    reject_unlabeled_fahrenheit(rows, observations)
    reject_analysis_as_guidance(rows, observations)
    mask_invalid_guidance_series(rows, observations.step, diagnostics)
    columns = tuple(rows.columns[len(KEY_COLUMNS) :])
    logger.info("Read %d rows of guidance for %s from %d tables", len(rows), columns, len(tables))
    overview = Diagnostic(
        "guidance_read",
        files=list(dict.fromkeys(table.raw_table.filename for table in tables)),
        columns=columns,
        sites=list(rows["site"].unique()),
        first_issue_time=rows["issue_time"].min(),
        last_issue_time=rows["issue_time"].max(),
        step=observations.step,
    )
    diagnostics = [overview, *build_table_provenance(tables, diagnostics).diagnostics]
    paths = tuple(file.source for file in input_files if isinstance(file.source, Path))
    return GuidanceDataset.from_deterministic_table(rows, paths, tuple(diagnostics), accumulations)


def _merge_rows(
    rows: pd.DataFrame, sites: pd.Index, label: str, diagnostics: list[Diagnostic]
) -> pd.DataFrame:
    """Return the merged table from the aligned `rows` of all files, which are in file order."""
    values = rows.drop(columns=[*KEY_COLUMNS, "available"])
    columns = [name for name in values if values[name].notna().any()]
    columns.sort(key=lambda name: [*VARIABLES, name].index(name))
    has_value, is_before_issue = values.notna().any(axis=1), rows["time"] < rows["issue_time"]
    if not has_value.any():
        raise InputError(
            f"The guidance in {label} has no usable value for any step of the observations. "
            "Check that it has numbers, and that sub-daily forecasts cover whole days."
        )
    if (is_before_issue | ~has_value).all():
        raise InputError(
            f"Every time in {label} is before its issue time, so it forecasts nothing. "
            "Check that the two columns are not swapped, and that each issue time "
            "has its time of day."
        )
    if count := int((is_before_issue & has_value).sum()):
        diagnostics.append(Diagnostic("guidance_rows_before_issue_time", count=count))
    rows = select_latest_rows(rows[has_value & ~is_before_issue])
    times = {name: rows[name].to_numpy("M8[ns]") for name in ("issue_time", "time")}
    forecasts = {name: rows[name].to_numpy(np.float32) for name in columns}
    return pd.DataFrame({"site": sites.astype("str").take(rows["site"])} | times | forecasts)


def _match_guidance_sites(
    tables: list[ParsedTable], sites: pd.Index, diagnostics: list[Diagnostic]
) -> list[IntArray]:
    """Return, for each table, the index in `sites` of each row's site, or -1 if it has none.

    Names match exactly, or after normalization if that keeps `sites` distinct. A table without a
    site column is matched by its file name.
    """
    index_by_name = {name: index for index, name in enumerate(sites)}
    index_by_key = {_normalize_site_name(name): index for name, index in index_by_name.items()}
    if len(index_by_key) < len(index_by_name):
        index_by_key = {}
    guidance_sites = list(
        dict.fromkeys(
            name for table in tables if table.has_site_names for name in table.sites.categories
        )
    )
    matches = {
        name: index_by_name.get(name, index_by_key.get(_normalize_site_name(name), -1))
        for name in guidance_sites
    }
    if len(sites) == len(guidance_sites) == 1 and matches[guidance_sites[0]] < 0:
        diagnostics.append(
            Diagnostic("guidance_site_assumed", guidance_site=guidance_sites[0], site=sites[0])
        )
        matches[guidance_sites[0]] = 0
    observed_sites_text = f"The observations have {format_list(list(sites))}."
    site_indices = []
    for table in tables:
        if not table.has_site_names:
            file_key = _normalize_site_name(table.raw_table.stem)
            matches[""] = 0 if len(sites) == 1 else index_by_key.get(file_key, -1)
            if matches[""] < 0:
                raise InputError(
                    f"The guidance in {table.raw_table.label} names no site. {observed_sites_text} "
                    "Add a column named site."
                )
        category_indices = np.array([matches[name] for name in table.sites.categories])
        site_indices.append(category_indices[table.sites.codes])
    unmatched_sites = [name for name in guidance_sites if matches[name] < 0]
    covered_indices = {
        int(index)
        for indices in site_indices
        for index in np.flatnonzero(np.bincount(indices + 1)[1:])
    }
    if not covered_indices:
        raise InputError(
            f"The guidance is for {format_list(unmatched_sites)}, and for no site that is "
            f"observed. {observed_sites_text} Give the sites the same names in both."
        )
    if unmatched_sites:
        diagnostics.append(Diagnostic("guidance_sites_unobserved", sites=unmatched_sites))
    uncovered_sites = [name for name, i in index_by_name.items() if i not in covered_indices]
    if uncovered_sites:
        diagnostics.append(Diagnostic("guidance_file_lacks_sites", sites=uncovered_sites))
    return site_indices


def _normalize_site_name(site: str) -> str:
    """Remove case, punctuation and the leading zeros that a spreadsheet would drop."""
    return normalize_name(site).lstrip("0")
