"""The columns of each design matrix, at `layout_version` 1.

Stored weights are matched to columns by index. If a fingerprint changes, do not update it: add a
layout version, and keep building version 1 for the models that store it.
"""

import pkgutil

import numpy as np
import pandas as pd
import pytest
from paths import STORED_MODELS_DIRECTORY

import localcast
from localcast.features.task import ForecastTask
from localcast.postprocessing.guidance.config import GuidanceFeatureConfig
from localcast.postprocessing.guidance.features import _compute_recent_errors
from localcast.storage.migrations.format_7_constants import GUIDANCE_FEATURE_CONFIG

BUILDERS = {
    "climatology": "features.climatology._build_basis",
    "hurdle": "calibration.hurdle.build_hurdle_design_matrices",
    "ridge_site": "models.ridge.predictor.build_site_predictors",
    "ridge_neighbor": "models.ridge.predictor.build_neighbor_predictors",
    "encoder": "models.residual_rnn.predictor.build_encoder_inputs",
    "head": "models.residual_rnn.predictor.build_head_inputs",
    "window": "models.window_rnn.predictor.build_window_inputs",
    "emos": "postprocessing.guidance.lead_time_basis.LeadTimeBasis.expand",
}
FINGERPRINTS = {
    ("format-6/neighbors", "climatology"): [(14, 14.8923), (14, 15.4275), (14, 17.2463)],
    ("format-6/neighbors", "hurdle"): [
        (5, 9.8455),
        (5, 12.2236),
        (5, 12.5528),
        (11, 11.4118),
        (11, 22.5812),
        (11, 24.1027),
    ],
    ("format-6/neighbors", "ridge_site"): [(39, 40.0244), (39, 44.8865)],
    ("format-6/neighbors", "ridge_neighbor"): [(12, 9.5044), (12, 14.2428)],
    ("format-6/neighbors", "encoder"): [(26, 23.2432)],
    ("format-6/neighbors", "head"): [(9, 5.1606)],
    ("format-6/neighbors", "emos"): [(27, 24.6322), (41, 43.0203), (123, 153.928), (126, 106.906)],
    ("format-1/hourly", "climatology"): [(70, 95.1335), (70, 97.7049)],
    ("format-1/hourly", "ridge_site"): [(129, 64.9624)],
    ("format-1/hourly", "encoder"): [(14, 7.4798)],
    ("format-1/hourly", "head"): [(4, -1.1172)],
    ("format-2/grid", "ridge_site"): [
        (25, -1.7243),
        (25, 1.9892),
        (25, 2.4165),
        (25, 3.245),
        (25, 3.6209),
        (25, 6.6223),
    ],
    ("format-2/grid", "ridge_neighbor"): [
        (24, -0.3956),
        (24, -0.2038),
        (24, 16.1313),
        (24, 16.8804),
        (24, 18.0906),
        (24, 23.9358),
    ],
    ("format-2/grid", "head"): [(6, 8.2222)],
    ("format-6/logger", "emos"): [(31, 29.0518), (45, 60.7632), (141, 71.6117), (144, 153.6208)],
    ("format-2/era5", "window"): [(7, 9.2397)],
    ("format-2/himalaya", "window"): [(2, 1.6202)],
}
"""By stored model and builder: each distinct matrix's column count and checksum, sorted."""


def compute_fingerprint(matrix):
    """Return the column count, and a checksum that depends on each column's index and values."""
    columns = matrix.reshape(-1, matrix.shape[-1]).astype(float)
    statistics = columns.mean(0) + np.abs(columns).mean(0) / 2
    return columns.shape[1], float(statistics @ np.sqrt(np.arange(1, columns.shape[1] + 1)))


def record_fingerprints(model_name, builder_name):
    """Return the fingerprints of the matrices that one builder returns during a forecast."""
    directory, path = STORED_MODELS_DIRECTORY / model_name, f"localcast.{BUILDERS[builder_name]}"
    build_matrices, fingerprints = pkgutil.resolve_name(path), set()

    def record_result(*arguments):
        result = build_matrices(*arguments)
        # The encoder's second result is its training jitter, which has no stored weights.
        matrices = result if builder_name in ("hurdle", "emos") else [result]
        matrices = result[:1] if builder_name == "encoder" else matrices
        fingerprints.update(compute_fingerprint(matrix) for matrix in matrices if matrix.size)
        return result

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(path, record_result)
        model = localcast.load(directory / "model")
        guidance = next(directory.glob("guidance.csv"), None)
        model.forecast(directory / "observations.csv", guidance=guidance)
    return sorted(fingerprints)


@pytest.mark.parametrize(("model_name", "builder_name"), FINGERPRINTS)
def test_columns_match_layout_version_1(model_name, builder_name):
    actual = record_fingerprints(model_name, builder_name)
    for column_count, checksum in FINGERPRINTS[model_name, builder_name]:
        assert (column_count, pytest.approx(checksum, abs=2e-3)) in actual


def test_subdaily_guidance_error_statistics_match_layout_version_1():
    config = GuidanceFeatureConfig(**GUIDANCE_FEATURE_CONFIG)
    task = ForecastTask(("temp",), (), pd.Timedelta("12h"), horizon=2)
    errors = np.tile([1.0, 3.0], 400)[None, :, None]
    actual = _compute_recent_errors(config, errors, np.array([799]), task)[0, 0, 1, 0]
    latest_errors = 3 * np.exp(-0.5 / np.array([0.25, 2]))
    running_means = [2 * days / (days + min(days**0.5 / 2, 4)) for days in (3, 10, 30, 120, 400)]
    diurnal_means = [3 * days / (days + days**0.5 / 2) for days in (3, 20)]
    np.testing.assert_allclose(actual, [*latest_errors, *running_means, *diurnal_means], rtol=1e-5)
