"""Reading observations and guidance. It imports no model code."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
import xarray as xr

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.io import reader
from localcast.io.export import table_writer
from localcast.io.guidance.reader import read_guidance
from localcast.io.inferred_schema import InferredSchema

if TYPE_CHECKING:
    from localcast.inference.model_artifact import ModelArtifact

PathName = str | PathLike[str]
DataSource: TypeAlias = (
    ObservationDataset | PathName | Sequence[PathName] | pd.DataFrame | xr.Dataset
)
ReadOverrides = Mapping[str, Any]
"""The values that the user gave for fields of `ReadOptions`, by field name."""


def read_with_defaults(
    defaults: ReadOptions, data: DataSource, overrides: ReadOverrides, context: ExecutionContext
) -> ObservationDataset:
    """Read `data` with `overrides` applied to `defaults`, which are usually a model's options."""
    if isinstance(data, ObservationDataset):
        if overrides:
            raise InputError("These observations are already read. Give the options to `read`.")
        return data
    values = dict(overrides)
    if "columns" in values:
        values["columns"] = {**defaults.columns, **values["columns"]}
    if "units" in values:
        values["units"] = {**defaults.units, **values["units"]}
    if values.keys() & {"box", "point"} and (defaults.box or defaults.point):
        # The stored site name belongs to the stored grid cell, which the new selection replaces.
        defaults = replace(defaults, box=None, point=None, site=None)
    with context.progress.track_task("Reading", indeterminate=True):
        return reader.read_observations(data, replace(defaults, **values))


def read_for_model(
    artifact: "ModelArtifact", data: DataSource, overrides: ReadOverrides, context: ExecutionContext
) -> ObservationDataset:
    """Read `data` with the reading options of the training data, and `overrides`."""
    training_options, step = artifact.read_options, artifact.pipeline.task.step
    observations = read_with_defaults(training_options, data, overrides, context)
    # `resample_for_preset` may have chosen the model's step, and the caller holds the finer series.
    timezone = InferredSchema.from_options(training_options).timezone
    has_same_days = training_options.day_ends is None and observations.timezone == timezone
    if artifact.settings.preset_config.step and has_same_days and not step % observations.step:
        return observations.resample_to_step(step)
    return observations


def read_optional_guidance(
    guidance: DataSource | GuidanceDataset | None, observations: ObservationDataset
) -> GuidanceDataset | None:
    """Read `guidance`, if given, for the sites and time grid of `observations`."""
    return None if guidance is None else read_guidance(guidance, observations)


def get_input_paths(
    observations: ObservationDataset, guidance: GuidanceDataset | None
) -> tuple[Path, ...]:
    """Return the files that were read, which no output may overwrite."""
    return observations.paths + (guidance.paths if guidance else ())


def save_observations(observations: ObservationDataset, path: Path) -> None:
    """Write the quality-controlled values in the format that the suffix of `path` names."""
    lazy_table = table_writer.iter_single_chunk(observations.to_pandas)
    lazy_dataset = table_writer.iter_single_chunk(observations.to_xarray)
    table_writer.save_output(lazy_table, lazy_dataset, path, observations.paths)
