"""Longitude wrapping and grid spacing."""

import numpy as np
import pytest

from localcast.core.geo import compute_grid_spacing, wrap_degrees


def test_wrap_degrees_returns_half_open_interval():
    actual = wrap_degrees(np.array([-190.0, -180, 0, 180, 350]))
    assert actual.tolist() == [170, -180, 0, -180, -10]


@pytest.mark.parametrize(
    ("lat", "lon", "expected"),
    [
        ([2, 1, 0], [10, 10.5], (1, 0.5)),
        ([2], [10, 10.5], (0.5, 0.5)),
        ([2, 1], [179.75, -180], (1, 0.25)),
        ([2], [10], None),
    ],
)
def test_compute_grid_spacing(lat, lon, expected):
    assert compute_grid_spacing(np.array(lat), np.array(lon)) == expected


def test_minimum_grid_spacing_ignores_missing_cells():
    assert compute_grid_spacing(np.array([0, 1, 5, 9]), np.array([0, 2]), np.min) == (1, 2)
