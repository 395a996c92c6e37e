"""The English summary, tables and repr of an `ObservationDataset`."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.core.formatting import format_count, summarize_names
from localcast.core.quality_flags import QUALITY_FLAG_LABELS, QualityFlag
from localcast.core.time_steps import format_step
from localcast.core.variables import VARIABLES
from localcast.data.gridded_observations import GriddedObservations
from localcast.data.in_memory import InMemoryObservations
from localcast.data.observations import ObservationDataset
from localcast.data.provenance import ColumnMapping, ColumnUse
from localcast.data.units import format_unit
from localcast.reporting.messages.provenance_labels import COLUMN_USE_LABELS, get_unit_basis_label
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle

_MAX_UNUSABLE_LINES = 5
_MAX_EXAMPLE_COUNT = 3


def format_observation_summary(observations: ObservationDataset, style: MessageStyle) -> list[str]:
    """Return a sentence for each diagnostic, then for the first few unusable series."""
    lines = list(format_diagnostics(observations.diagnostics, style))
    unusable = [row for row in observations.list_unusable_series() if row[0] in VARIABLES]
    for name, site, diagnostic in unusable[:_MAX_UNUSABLE_LINES]:
        series_name = f"{name} at {site}" if site else name
        lines.append(f"Not used: {series_name}. {_format_diagnostic(diagnostic, style)}")
    if len(unusable) > _MAX_UNUSABLE_LINES:
        lines.append(f"Not used either: {len(unusable) - _MAX_UNUSABLE_LINES:,} more series.")
    return lines


def build_observation_tables(
    observations: ObservationDataset, style: MessageStyle
) -> dict[str, pd.DataFrame]:
    """Return the non-empty tables, by title: columns, sites or grid, rejected and unused data."""
    unusable_rows = [
        (name, site, _format_diagnostic(diagnostic, style))
        for name, site, diagnostic in observations.list_unusable_series()
    ]
    tables = {
        "Columns": _build_columns_table(observations.provenance.column_mappings),
        **_build_detail_tables(observations, style),
        "Not used": pd.DataFrame(unusable_rows, columns=["variable", "site", "why"]),
    }
    return {title: table for title, table in tables.items() if len(table)}


def format_observations_repr(observations: ObservationDataset) -> str:
    """Return one line with the variables, site count, step and period."""
    times = observations.time
    period = f", {times[0]} to {times[-1]}".replace(" 00:00:00", "") if len(times) else ""
    site_text = format_count(len(observations.sites), "cell" if observations.grid else "site")
    return (
        f"<Observations: {', '.join(observations.variables)} at {site_text}, "
        f"every {format_step(observations.step)}{period}>"
    )


def _build_detail_tables(
    observations: ObservationDataset, style: MessageStyle
) -> dict[str, pd.DataFrame]:
    """Return the tables of the sites or the grid, and of the rejected values, by title."""
    if isinstance(observations, GriddedObservations):
        return _build_grid_tables(observations)
    assert isinstance(observations, InMemoryObservations)
    show_site = len(observations.sites) > 1
    return {
        "Sites": _build_sites_table(
            observations.get_verification_values(), observations.step, style
        ),
        "Set aside": _build_qc_table(observations.full_qc_log, show_site, style),
    }


def _build_grid_tables(observations: GriddedObservations) -> dict[str, pd.DataFrame]:
    """Return the tables that summarize a grid without loading its values, by title."""
    grid = observations.grid
    grid_row = {
        "cells": f"{len(observations.cell_indices):,} of {grid.lat.size} × {grid.lon.size}",
        "area": grid.format_extent(),
        "step": format_step(observations.step),
        "coverage": _format_coverage(observations.compute_coverage()),
    }
    flag_rows = [
        (name, QUALITY_FLAG_LABELS[QualityFlag(flag)], f"{count:,}")
        for (name, flag), count in observations.count_rejected_values().items()
    ]
    return {
        "Grid": pd.DataFrame([grid_row]),
        "Set aside": pd.DataFrame(flag_rows, columns=["variable", "reason", "count"]),
    }


def _format_coverage(coverage: Mapping[str, float]) -> str:
    """Format the fraction of valid values of each variable, as in "tmax 98%, precip 75%"."""
    return ", ".join(f"{name} {fraction:.0%}" for name, fraction in coverage.items())


def _format_diagnostic(diagnostic: Diagnostic, style: MessageStyle) -> str:
    return format_diagnostics([diagnostic], style)[0]


def _build_columns_table(mappings: Sequence[ColumnMapping]) -> pd.DataFrame:
    """Return a row for each distinct mapping, with the tables in which it occurs."""
    labels_by_row: dict[tuple[str, ...], list[str]] = {}
    for mapping in mappings:
        name, basis = mapping.name, ""
        if isinstance(name, ColumnUse):
            name = COLUMN_USE_LABELS[name]
        if mapping.unit_basis:
            basis = get_unit_basis_label(mapping.unit_basis, mapping.unit_basis_names)
        if mapping.is_unit_assumed:
            basis = f"assumed: {basis}"
        row = (mapping.header, name, format_unit(mapping.unit), basis)
        labels_by_row.setdefault(row, []).append(mapping.source_label)
    rows = [
        (summarize_names(list(dict.fromkeys(labels)), "table", 1), *row)
        for row, labels in labels_by_row.items()
    ]
    return pd.DataFrame(rows, columns=["file", "column", "read as", "unit", "why"])


def _build_sites_table(data: xr.Dataset, step: pd.Timedelta, style: MessageStyle) -> pd.DataFrame:
    """Return each site's position, period and step, and each variable's coverage of that period."""
    times = data.indexes["time"]
    is_valid = {str(name): np.isfinite(data[name].to_numpy()) for name in data}
    names = [name for name in is_valid if name in VARIABLES] or list(is_valid)
    rows = []
    for site_index, site in enumerate(data.indexes["site"]):
        site_masks = {name: is_valid[name][site_index] for name in names}
        step_indices = np.flatnonzero(np.any(list(site_masks.values()), axis=0))
        lat, lon, elevation = (
            data[name].to_numpy()[site_index] for name in ("lat", "lon", "elevation")
        )
        position = []
        if np.isfinite(lat + lon):
            position.append(f"{lat:.3f}, {lon:.3f}")
        if np.isfinite(elevation):
            position.append(f"{elevation:,.0f} m")
        period = ["", ""]
        step_count = 1
        if len(step_indices):
            first, last = step_indices[[0, -1]]
            period = [
                style.format_time(times[index], step).removesuffix(" UTC")
                for index in (first, last)
            ]
            step_count = last - first + 1
        coverage = _format_coverage(
            {name: mask.sum() / step_count for name, mask in site_masks.items()}
        )
        rows.append((site, ", ".join(position), *period, format_step(step), coverage))
    return pd.DataFrame(rows, columns=["site", "position", "from", "to", "step", "coverage"])


def _build_qc_table(qc_log: pd.DataFrame, show_site: bool, style: MessageStyle) -> pd.DataFrame:
    """Return the count and the first examples of rejected values, by variable and flag."""
    rows = []
    for (name, flag), group in qc_log.groupby(["variable", "reason"], sort=False):
        examples = []
        for row in group.head(_MAX_EXAMPLE_COUNT).itertuples():
            time = style.convert_time(row.time)
            text = f"{row.value[:20]} on {time:%Y-%m-%d %H:%M}".removesuffix(" 00:00").strip()
            examples.append(f"{text} at {row.site}" if show_site else text)
        rows.append(
            (name, QUALITY_FLAG_LABELS[QualityFlag(flag)], f"{len(group):,}", "; ".join(examples))
        )
    rows.sort(key=lambda row: (row[0] not in VARIABLES, row[0]))
    return pd.DataFrame(rows, columns=["variable", "reason", "count", "examples"])
