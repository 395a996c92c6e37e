"""The schema of `model.json`. Those of its parts are in the `schema` module of their package."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from msgspec import Meta

from localcast.core.config import ReadOptions, Settings
from localcast.core.schema import (
    Arrays,
    DiagnosticField,
    Schema,
    Shape,
    Sizes,
    deserialize,
    require,
    validate_shapes,
)
from localcast.features.schema import (
    FeaturePipelineSchema,
    ForecastTaskSchema,
    get_task_sizes,
    get_window_limits,
)
from localcast.inference.model_artifact import ModelArtifact, TrainingPeriods
from localcast.inference.pipeline import BaselineModels, ForecastPipeline
from localcast.io.inferred_schema import validate_inferred_schema
from localcast.models.registry import RegisteredModelField, get_model_class
from localcast.models.ridge.schema import RidgeModelSchema
from localcast.models.schema import ClimatologyModelSchema, DampedPersistenceModelSchema
from localcast.postprocessing.schema import EmpiricalCopulaSchema, GuidancePostprocessorSchema


class SettingsSchema(Schema):
    runtime_type = Settings

    targets: tuple[str, ...]
    inputs: tuple[str, ...]
    horizon: int
    train_end: str
    validation_end: str
    seed: int
    preset: str | None
    cell: str | None
    mode: str
    window: int | None
    layers: int | None
    width: int | None
    dropout: float | None
    epochs: int | None
    batch_size: int | None
    learning_rate: float | None
    ensemble: int | None
    early_stopping: int | None
    model_type: str | None


class ReadOptionsSchema(Schema):
    runtime_type = ReadOptions

    columns: dict[str, str]
    units: dict[str, str]
    variables: tuple[str, ...]
    site: str | None
    timezone: str | None
    step: str | None
    day_ends: str | None
    day_first: bool | None
    box: tuple[float, float, float, float] | None
    point: tuple[float, float] | None
    position: tuple[float, float] | None
    elevation: float | None
    accumulation: str | None
    encoding: str | None
    inferred_schema: dict[str, Any]

    @staticmethod
    def validate(value: ReadOptions, sizes: Sizes) -> None:
        validate_inferred_schema(value.inferred_schema)


class TrainingPeriodsSchema(Schema):
    runtime_type = TrainingPeriods

    start: pd.Timestamp
    train_end: pd.Timestamp
    validation_end: pd.Timestamp

    @staticmethod
    def validate(value: TrainingPeriods, sizes: Sizes) -> None:
        require(value.start <= value.train_end <= value.validation_end, "periods in time order")


class BaselineModelsSchema(Schema):
    runtime_type = BaselineModels

    climatology: ClimatologyModelSchema
    damped_persistence: DampedPersistenceModelSchema
    ridge: RidgeModelSchema


class ForecastPipelineSchema(Schema):
    runtime_type = ForecastPipeline

    site_names: tuple[str, ...]
    coordinates: Annotated[np.ndarray, Shape("site 2", allow_nan=True)]
    feature_pipeline: FeaturePipelineSchema
    models: Annotated[tuple[RegisteredModelField, ...], Meta(min_length=1)]
    baselines: BaselineModelsSchema
    out_of_fold_rmse: dict[str, dict[str, tuple[float, ...]]]
    copula: EmpiricalCopulaSchema | None
    guidance_postprocessor: GuidancePostprocessorSchema | None
    holdout_start: pd.Timestamp | None
    cell_radius_km: Annotated[float, Meta(gt=0)] | None

    @staticmethod
    def get_sizes(value: ForecastPipeline, sizes: Sizes) -> Sizes:
        ForecastTaskSchema.validate(value.task, sizes)
        limits = get_window_limits(value.feature_pipeline.config)
        return get_task_sizes(value.task) | limits | {"site": len(set(value.site_names))}

    @staticmethod
    def validate(value: ForecastPipeline, sizes: Sizes) -> None:
        task, model_tasks = value.task, [model.task for model in value.models]
        require(
            model_tasks in ([task], [task.select_target(target) for target in task.targets]),
            "one model of the whole task, or one of each target",
        )
        baselines = value.baselines.by_system.values()
        require(all(model.task == task for model in baselines), "baselines of the whole task")
        for system, by_target in value.out_of_fold_rmse.items():
            lengths = {target: len(rmse) for target, rmse in by_target.items()}
            expected_lengths = dict.fromkeys(task.targets, task.horizon)
            require(lengths == expected_lengths, f"an RMSE of {system} per target and lead")
        if value.copula:
            systems = value.copula.normal_scores.keys()
            require(systems == {"model", "climatology"}, "the copula of model and climatology")
        if value.guidance_postprocessor:
            guided_targets = value.guidance_postprocessor.emos_models.keys()
            require(guided_targets <= set(task.targets), "EMOS for targets only")


class ModelArtifactSchema(Schema):
    runtime_type = ModelArtifact

    settings: SettingsSchema
    read_options: ReadOptionsSchema
    periods: TrainingPeriodsSchema
    is_reanalysis: bool
    diagnostics: tuple[DiagnosticField, ...]
    pipeline: ForecastPipelineSchema

    @staticmethod
    def validate(value: ModelArtifact, sizes: Sizes) -> None:
        settings, model_class = value.settings, get_model_class(value.settings)
        models = value.pipeline.models
        require(all(type(model) is model_class for model in models), "the settings' model type")
        default_names = model_class.get_default_settings(value.pipeline.task.step)
        for name in default_names:
            require(getattr(settings, name) is not None, f"a value for the setting {name}")


def deserialize_artifact(content: dict[str, Any], arrays: Arrays) -> ModelArtifact:
    """Build and validate a model of the current format. Raises ValueError if it is inconsistent."""
    artifact: ModelArtifact = deserialize(ModelArtifactSchema, content, arrays)
    validate_shapes(artifact, {})
    return artifact
