"""Detection of coordinates that are too far apart to belong to the same site."""

import numpy as np

from localcast.core.array_utils import FloatArray
from localcast.core.geo import compute_distances_km, wrap_degrees

MAX_RELOCATION_KM = 10.0
ROUNDING_STEPS_DEGREES = (1.0, 0.1)
"""Finer rounding is negligible compared with `MAX_RELOCATION_KM`."""


def find_position_conflicts(
    positions: FloatArray, reference_positions: FloatArray
) -> dict[int, float]:
    """Return the distance in km, by row, wherever two positions cannot be those of one site.

    Both arrays have shape (site, 2): latitude and longitude in degrees. A row with NaN never
    conflicts. Positions conflict if they are more than `MAX_RELOCATION_KM` apart after allowing
    for the rounding of the coarser one.
    """
    conflicts = {}
    for row in np.flatnonzero(np.abs(positions - reference_positions).sum(1) > 0):
        position, reference = positions[row], reference_positions[row]
        allowance = max(_detect_rounding_step(position), _detect_rounding_step(reference)) / 2
        offset = wrap_degrees(position - reference)
        closest = position - np.clip(offset, -allowance, allowance)
        closest_km, stated_km = compute_distances_km(
            reference[None], np.stack([closest, position])
        )[0]
        if closest_km > MAX_RELOCATION_KM:
            conflicts[int(row)] = float(stated_km)
    return conflicts


def _detect_rounding_step(position: FloatArray) -> float:
    """Return the largest step of which both coordinates are multiples, or 0."""
    for step in ROUNDING_STEPS_DEGREES:
        if np.allclose(position, np.round(position / step) * step, rtol=0, atol=1e-5):
            return step
    return 0.0
