"""The fitted forecast pipeline: features, models, baselines and post-processing."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from localcast.core.array_utils import FloatArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.features.calendar import count_steps
from localcast.features.pipeline import FeaturePipeline
from localcast.features.task import ForecastTask
from localcast.models.base import ForecastModel, ModelCapabilities
from localcast.models.baselines import ClimatologyModel, DampedPersistenceModel
from localcast.models.inputs import ModelInputs
from localcast.models.out_of_fold import predict_targets
from localcast.models.ridge.model import RidgeModel
from localcast.postprocessing.guidance.dataset import build_unguided_forecasts
from localcast.postprocessing.guidance.features import GuidanceFeatures
from localcast.postprocessing.guidance.postprocessor import GuidancePostprocessor
from localcast.postprocessing.scenarios.copula import EmpiricalCopula
from localcast.stats.distributions import ForecastsBySystem


@dataclass(frozen=True)
class BaselineModels:
    """The reference systems. Plain persistence is not among them, since it has no parameters."""

    climatology: ClimatologyModel
    damped_persistence: DampedPersistenceModel
    ridge: RidgeModel

    @property
    def by_system(self) -> dict[str, ForecastModel]:
        return {
            "ridge": self.ridge,
            "climatology": self.climatology,
            "damped_persistence": self.damped_persistence,
        }


@dataclass(frozen=True)
class ForecastPipeline:
    """All fitted state that is needed to forecast with the model and its baselines."""

    site_names: tuple[str, ...]
    coordinates: FloatArray
    """Shape (site, 2): latitude and longitude, NaN where unknown."""
    feature_pipeline: FeaturePipeline
    models: tuple[ForecastModel, ...]
    """One model for all targets (MIMO), or one for each target (SISO)."""
    baselines: BaselineModels
    out_of_fold_rmse: dict[str, dict[str, tuple[float, ...]]]
    """By system, target and lead."""
    copula: EmpiricalCopula | None
    """None in a model saved before format 3."""
    guidance_postprocessor: GuidancePostprocessor | None
    """None unless the model was trained with NWP guidance."""
    holdout_start: pd.Timestamp | None
    """The first issue time that `iter_out_of_fold_pipelines` supports. None before format 6."""
    cell_radius_km: float | None = None
    """For a grid, the distance from a cell's center to its corners. None for stations."""

    @property
    def task(self) -> ForecastTask:
        return self.feature_pipeline.task

    @property
    def context_length(self) -> int:
        """The number of steps before an issue time that can affect its forecast."""
        feature_steps = count_steps(self.feature_pipeline.config.context_days, self.task.step)
        return feature_steps + max(model.context_length for model in self.models)

    @property
    def warmup_steps(self) -> int:
        """The number of initial context steps that contribute only to running means."""
        return count_steps(self.feature_pipeline.config.warmup_days, self.task.step)

    @property
    def capabilities(self) -> ModelCapabilities:
        """Those of `models`, which are all of one class."""
        return self.models[0].capabilities

    def find_ridge_only_targets(self, horizon: int | None = None) -> list[str]:
        """Return the targets whose network correction has no weight at any lead up to `horizon`."""
        return [
            target
            for model in self.models
            for target in model.find_ridge_only_targets(horizon or self.task.horizon)
        ]

    def require_scenarios(self) -> None:
        """Raise `InputError` if the model has no copula from which to sample scenarios."""
        if not self.copula:
            raise InputError(
                "This model was saved without the held-out errors from which scenarios and most "
                "events are drawn. Train it again with the same options."
            )

    def require_guidance(self) -> GuidancePostprocessor:
        """Return the guidance post-processor, or raise `InputError` if there is none."""
        if not self.guidance_postprocessor:
            raise InputError(
                "This model did not learn from guidance. Train it with ",
                Option("guidance"),
                ", or omit that option here.",
            )
        return self.guidance_postprocessor

    def predict(
        self,
        systems: Collection[str],
        inputs: ModelInputs,
        guidance_features: GuidanceFeatures | None,
    ) -> ForecastsBySystem:
        """Return the distributions of the baselines in `systems`, and of the model if requested.

        "model" and "history", which is the model without guidance, are returned together. Each
        system's targets are in the task's order.
        """
        forecasts = {
            system: baseline.predict(inputs)
            for system, baseline in self.baselines.by_system.items()
            if system in systems
        }
        if "model" not in systems and "history" not in systems:
            return forecasts
        unguided = forecasts["history"] = forecasts["model"] = predict_targets(self.models, inputs)
        if guidance_features and self.guidance_postprocessor:
            predictor = unguided
            if self.guidance_postprocessor.predictor_system == "ridge":
                predictor = forecasts.get("ridge") or self.baselines.ridge.predict(inputs)
            forecasts["model"] = self.guidance_postprocessor.predict(
                guidance_features,
                inputs.features.site_indices,
                build_unguided_forecasts(predictor, self.baselines.climatology, inputs),
                unguided,
            )
        return forecasts
