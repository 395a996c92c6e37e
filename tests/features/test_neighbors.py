"""Selection of neighboring sites."""

import numpy as np
import pytest

from localcast.core.geo import compute_distances_km
from localcast.features.neighbors import find_nearest_neighbors


def test_nearest_neighbors_cross_the_antimeridian():
    coordinates = np.array([[0, 179.5], [0, 170.0], [0, -179.5]])
    distances = compute_distances_km(coordinates, coordinates)
    assert distances[0, 2] == pytest.approx(111.2, abs=0.1)
    assert find_nearest_neighbors(distances)[0].tolist() == [2, 1]
