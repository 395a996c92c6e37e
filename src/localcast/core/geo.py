"""Great-circle distances, longitude wrapping and grid spacing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from localcast.core.array_utils import FloatArray

EARTH_RADIUS_KM = 6371.0


def compute_distances_km(origins: FloatArray, destinations: FloatArray) -> FloatArray:
    """Return the haversine distances in km, of shape (origin, destination).

    Both arguments have shape (point, 2): latitude and longitude in degrees. NaN propagates.
    """
    lat, lon = np.radians(origins).T[..., None]
    other_lat, other_lon = np.radians(destinations).T
    haversine = (
        np.sin((other_lat - lat) / 2) ** 2
        + np.cos(lat) * np.cos(other_lat) * np.sin((other_lon - lon) / 2) ** 2
    )
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1)))


def wrap_degrees(degrees: Any) -> Any:
    """Return longitudes, or differences of angles, in [-180, 180). Takes a number or any array."""
    return (degrees + 180) % 360 - 180


def compute_grid_spacing(
    lat: FloatArray, lon: FloatArray, statistic: Callable[[FloatArray], Any] = np.median
) -> tuple[float, float] | None:
    """Return the latitude and longitude spacing in degrees, or None for a single cell.

    The spacing of an axis is `statistic` of the gaps between its distinct values, which may cross
    the antimeridian. Use `np.min` if cells are missing. An axis of length 1 takes the other's.
    """
    axis_gaps = [np.diff(np.unique(axis)) for axis in (lat, lon)]
    spacings = [float(statistic(np.minimum(gaps, 360 - gaps))) for gaps in axis_gaps if len(gaps)]
    return (spacings[0], spacings[-1]) if spacings else None
