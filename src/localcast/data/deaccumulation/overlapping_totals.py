"""Deaccumulation of totals whose periods overlap: rolling windows, SYNOP and METAR reports."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import BoolArray, FloatArray, IntArray
from localcast.data.deaccumulation.conventions import HOUR_SECONDS

_ROUNDING_MM = 0.3
"""Rounded totals can disagree by this much, as 0.01 inch does."""


def solve_overlapping_totals(
    seconds: IntArray, periods: IntArray, totals: FloatArray, resolution: int
) -> tuple[FloatArray, IntArray, BoolArray]:
    """Split one series' totals into the amounts between successive ends of their periods.

    Each total fixes the difference of the cumulative precipitation at two times, and a total of 0
    fixes it at all times between. These differences are the edges of a graph, and the cumulative
    precipitation follows along its minimum spanning forest, which prefers short periods.

    Args:
        seconds: Shape (report,), the ascending end of each period.
        periods: Shape (report,), in seconds.
        totals: Shape (report,), in mm.
        resolution: Times are rounded to this many seconds.

    Returns:
        For each report: the amount that ends at its time (NaN if undetermined), the seconds that
        the amount covers, and whether the other totals contradict the report.
    """
    ends = (seconds + resolution // 2) // resolution
    starts = ends - np.maximum((periods + resolution // 2) // resolution, 1)
    nodes, indices = np.unique(np.concatenate([starts, ends]), return_inverse=True)
    start_nodes, end_nodes = np.split(indices, 2)
    is_dry = totals <= 0
    dry_starts, dry_ends = (
        np.bincount(bounds[is_dry], minlength=len(nodes)) for bounds in (start_nodes, end_nodes)
    )
    # Nodes that dry periods join have one cumulative value, and become one vertex.
    vertices = np.concatenate([[0], np.cumsum(np.cumsum(dry_starts - dry_ends)[:-1] == 0)])
    edges = pd.DataFrame(
        {"start": vertices[start_nodes], "end": vertices[end_nodes], "total": totals}
    ).assign(weight=ends - starts)
    cumulative, components = _integrate_edges(edges, vertices[-1] + 1)
    cumulative, components = cumulative[vertices], components[vertices]
    amounts = np.round(cumulative[end_nodes] - cumulative[end_nodes - 1], 6)
    amounts[components[end_nodes] != components[end_nodes - 1]] = np.nan
    residuals = cumulative[end_nodes] - cumulative[start_nodes] - totals
    is_contradicted = (amounts < -_ROUNDING_MM) | (np.abs(residuals) > _ROUNDING_MM)
    amounts[(amounts < -_ROUNDING_MM) | (np.diff(ends, append=-1) == 0)] = np.nan
    amount_periods = (nodes[end_nodes] - nodes[end_nodes - 1]) * resolution
    return np.maximum(amounts, 0), amount_periods, is_contradicted


def find_routine_reports(seconds: IntArray) -> BoolArray:
    """Return True for one station's routine hourly METARs, after which its total restarts.

    The routine minute is each month's mode. Automatic stations that report several times an
    hour restart after the last of these, unless one is not a multiple of 5, such as minute 53.
    """
    months = pd.factorize(seconds.astype("M8[s]").astype("M8[M]"))[0]
    minutes = (seconds - 1) % HOUR_SECONDS // 60
    counts = np.bincount(months * 60 + minutes, minlength=60 * (months.max() + 1)).reshape(-1, 60)
    preference = np.arange(1, 61) + 60 * (np.arange(1, 61) % 5 > 0)
    is_frequent = counts >= 0.7 * counts.max(axis=1, keepdims=True)
    routine_minutes = (is_frequent * preference).argmax(axis=1)
    is_routine = minutes == routine_minutes[months]
    # In the month in which a station changes its routine minute, both minutes are routine.
    hours = pd.factorize((seconds - 1) // HOUR_SECONDS)[0]
    lacks_routine = np.bincount(hours, is_routine)[hours] == 0
    return is_routine | (lacks_routine & np.isin(minutes, routine_minutes))


def _integrate_edges(edges: pd.DataFrame, vertex_count: int) -> tuple[FloatArray, IntArray]:
    """Return each vertex's cumulative value relative to its tree's root, and that tree's label."""
    # Importing SciPy takes longer than reading most files, and few files need it.
    from scipy.sparse import coo_array, csgraph

    edges = edges[edges["start"] != edges["end"]].sort_values("weight", kind="stable")
    edges = edges.drop_duplicates(["start", "end"])
    coordinates = (edges["start"].to_numpy(np.int32), edges["end"].to_numpy(np.int32))
    shape = (vertex_count, vertex_count)
    forest = csgraph.minimum_spanning_tree(coo_array((edges["weight"], coordinates), shape))
    components = csgraph.connected_components(forest, directed=False)[1]
    roots = np.unique(components, return_index=True)[1]
    parents = csgraph.dijkstra(
        forest, directed=False, indices=roots, min_only=True, return_predecessors=True
    )[1]
    parents[roots] = roots
    totals = coo_array((edges["total"], coordinates), shape).tocsr()
    cumulative = (totals - totals.T)[parents, np.arange(vertex_count)]
    while (parents != parents[parents]).any():
        cumulative, parents = cumulative + cumulative[parents], parents[parents]
    return cumulative, components
