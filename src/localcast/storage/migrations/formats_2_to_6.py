"""Migrations to the model formats 2 to 6. The string keys are the stored names of those formats."""

import re
from typing import Any

import numpy as np
import pandas as pd

from localcast.core.schema import Arrays
from localcast.core.variables import VARIABLES
from localcast.features.calendar import count_steps
from localcast.features.seasonal_coverage import BIN_COUNT

Content = dict[str, Any]


def _migrate_to_format_2(content: Content, arrays: Arrays) -> None:
    """Format 1 had one recurrent layer and one model for all targets, beside its baselines."""
    pipeline = content["forecaster"]
    recurrent, calibrations = pipeline.pop("recurrent"), pipeline.pop("calibrations")
    ensemble, schedule = recurrent["ensemble"], recurrent["schedule"]
    ensemble["architecture"]["layers"] = 1
    ensemble["weights"] = {
        re.sub(r"^cell\.", "core.layers.0.", name): key for name, key in ensemble["weights"].items()
    }
    task, calibration = pipeline["climate"]["layout"], calibrations.pop("model")
    pipeline["parts"] = [{"layout": task, "predictor": recurrent, "calibration": calibration}]
    pipeline["baselines"] = {
        "damped": pipeline.pop("damped"),
        "ridge": recurrent["linear"],
        "calibrations": calibrations,
    }
    content["settings"] |= {
        "mode": "mimo",
        "window": schedule["warm_up"] + 1,
        "layers": 1,
        "width": ensemble["architecture"]["width"],
        "dropout": 0.0,
        "batch_size": schedule["batch_size"],
        "learning_rate": schedule.pop("learning_rate"),
        "ensemble": 4,
        "early_stopping": 0,
    }


def _migrate_to_format_3(content: Content, arrays: Arrays) -> None:
    """Format 2 had no copula and no minimum drizzle amount. Its occurrence regression had six
    weights, shared by all leads."""
    pipeline = content["forecaster"]
    pipeline["copula"] = None
    for calibration in _list_calibrations(pipeline):
        for rain in calibration["rain"].values():
            key, horizon = rain["chance_weights"], pipeline["climate"]["layout"]["horizon"]
            rain["least"], arrays[key] = 0.0, np.tile(np.pad(arrays[key], (0, 5)), (horizon, 1))


def _migrate_to_format_4(content: Content, arrays: Arrays) -> None:
    """Format 3 had no guidance post-processor."""
    content["forecaster"]["guided"] = None


def _migrate_to_format_5(content: Content, arrays: Arrays) -> None:
    """Format 4 had no lower bound for custom variables and no extra error at unobserved hours. Its
    baselines did not use the low-frequency anomaly."""
    pipeline = content["forecaster"]
    pipeline["baselines"]["follow_level"] = False
    steps_per_day = count_steps(1, pd.Timedelta(pipeline["climate"]["layout"]["step"]))
    for name in filter(pipeline.get, ("climate", "guided")):
        normals = pipeline[name]["normals"]
        normals["doubt"] = f"/forecaster/{name}/normals/doubt"
        arrays[normals["doubt"]] = np.zeros(
            (*arrays[normals["known"]].shape, steps_per_day), np.float32
        )
    for calibration in _list_calibrations(pipeline):
        for errors in calibration["errors"].values():
            errors["never_negative"] = False


def _migrate_to_format_6(content: Content, arrays: Arrays) -> None:
    """Format 5 had no out-of-fold fits and no seasonal coverage. Its guided copula had no unguided
    errors."""
    pipeline = content["forecaster"]
    migrate_inferred_schema(content)
    is_preset = content["settings"].get("preset")
    pipeline["holdout_start"] = content["periods"]["train_end"] if is_preset else None
    for name in filter(pipeline.get, ("climate", "guided")):
        normals = pipeline[name]["normals"]
        normals["coverage"] = f"/forecaster/{name}/normals/coverage"
        arrays[normals["coverage"]] = np.ones((*arrays[normals["known"]].shape, BIN_COUNT), bool)
    if guided := pipeline["guided"]:
        guided |= {"fold_corrections": [], "block_starts": []}
        _join_copulas(guided["copula"], pipeline["copula"], arrays)


def migrate_inferred_schema(content: Content) -> None:
    """Format 5 marked running totals with flags, and did not list its custom columns."""
    pipeline, inferred_schema = content["forecaster"], content["reading"]["remembered"]
    inferred_schema["accumulations"] = dict.fromkeys(
        inferred_schema.pop("running_totals", ()), "running"
    )
    if (is_running := inferred_schema.pop("grid_rain_runs", None)) is not None:
        inferred_schema["accumulations"]["grid/tp"] = "daily" if is_running else "step"
    task, guided = pipeline["climate"]["layout"], pipeline["guided"]
    for key, names in (
        ("custom_columns", [*task["targets"], *task["inputs"]]),
        ("custom_guidance_columns", guided["vocabulary"]["columns"] if guided else []),
    ):
        inferred_schema[key] = [name for name in names if name not in VARIABLES]


def _join_copulas(guided: Content, history: Content, arrays: Arrays) -> None:
    """Give the `guided` copula the errors of `history`, keeping the issue times that both have."""
    days, *columns = np.intersect1d(
        arrays[guided["days"]], arrays[history["days"]], return_indices=True
    )
    model_errors, history_errors = (
        arrays[copula["deviates"]["model"]][..., shared]
        for copula, shared in zip((guided, history), columns, strict=True)
    )
    guided["deviates"]["history"] = "/forecaster/guided/copula/deviates/history"
    arrays[guided["days"]], arrays[guided["deviates"]["model"]] = days, model_errors
    arrays[guided["deviates"]["history"]] = history_errors


def _list_calibrations(pipeline: Content) -> list[Content]:
    model_calibrations = [part["calibration"] for part in pipeline["parts"]]
    return [*model_calibrations, *pipeline["baselines"]["calibrations"].values()]


MIGRATIONS = (
    _migrate_to_format_2,
    _migrate_to_format_3,
    _migrate_to_format_4,
    _migrate_to_format_5,
    _migrate_to_format_6,
)
