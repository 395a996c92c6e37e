"""Latitude-longitude bounding boxes, which may cross the antimeridian."""

import numpy as np

from localcast.core.array_utils import FloatArray
from localcast.core.geo import wrap_degrees


def compute_bounding_box(coordinates: FloatArray) -> FloatArray:
    """Return the smallest box that contains `coordinates` (site, 2) of latitude and longitude.

    The result is (2, 2), in degrees: the south-west corner, then the extent. The corner's
    longitude is in [0, 360).
    """
    longitudes = np.sort(coordinates[:, 1] % 360)
    # The box begins after the largest gap between longitudes.
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    west = longitudes[(gaps.argmax() + 1) % len(longitudes)]
    corner = np.array([coordinates[:, 0].min(), west])
    return np.array([corner, [np.ptp(coordinates[:, 0]), ((longitudes - west) % 360).max()]])


def compute_box_offsets(coordinates: FloatArray, bounding_box: FloatArray) -> FloatArray:
    """Return (site, 2): the degrees north and east of the corner of `bounding_box`.

    Longitudes are wrapped to within 180 degrees of the center of the box.
    """
    north, east = (coordinates - bounding_box[0]).T
    half_width = bounding_box[1, 1] / 2
    return np.stack([north, wrap_degrees(east - half_width) + half_width], -1)
