"""The interface of every forecast model: baselines, the ridge, the RNNs and registered models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray
from localcast.core.config import Settings
from localcast.core.diagnostics import Diagnostic
from localcast.features.data_source import TrainingDataSource
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.task import ForecastTask
from localcast.features.training_dataset import TrainingDataset
from localcast.models.calibration_set import CalibrationSet
from localcast.models.inputs import ModelInputs
from localcast.models.ridge.predictor import RidgeForecaster
from localcast.stats.distributions import ForecastsByTarget

MIN_VALIDATION_ISSUE_COUNT = 600
"""The fewest calibration issue times to sample if they all come from the validation period."""

ModelT = TypeVar("ModelT", bound="ForecastModel", covariant=True)


@dataclass(frozen=True)
class ModelCapabilities:
    """The properties of a model class on which training and inference depend."""

    accepts_guidance: bool = True
    """Whether NWP guidance may be post-processed on top of the model."""
    trains_on_validation: bool = True
    """True if the model is cross-validated over the training and validation periods together.
    Otherwise it fits the training period, and is calibrated on the validation period."""
    predicts_out_of_fold: bool = False
    """Whether `fit` returns a `fold_model`. EMOS then takes its forecast, not the ridge's."""
    uses_climatology: bool = True
    """False for a model of raw values, whose error grows beyond the range of its training data."""
    has_networks: bool = False
    """Whether the network options of `Settings` apply."""


@dataclass(frozen=True)
class FitContext:
    """The arguments of `ForecastModel.fit`."""

    dataset: TrainingDataset
    """Its `task` is the model's: all targets for MIMO, or one for SISO."""
    calibration_set: CalibrationSet
    """The cases for which `fit` returns out-of-fold forecasts. It covers all targets."""
    shared_ridge: RidgeForecaster
    """The ridge regression of all targets, with its fit for each fold."""
    settings: Settings
    device: str
    report_progress: Callable[[float], None]
    """Receives each completed fraction of the fit."""

    @property
    def task(self) -> ForecastTask:
        return self.dataset.task

    def fit_ridge(self) -> RidgeForecaster:
        """Return the cross-validated ridge regression of `task`, fitted only if not shared."""
        is_shared = self.task == self.dataset.source.task
        return self.shared_ridge if is_shared else RidgeForecaster.fit(self.dataset)


@dataclass(frozen=True)
class FitResult(Generic[ModelT]):
    """The result of `ForecastModel.fit`."""

    model: ModelT
    out_of_fold: ForecastsByTarget
    """Forecasts of the calibration set, each from a fit that was not trained on its targets."""
    fold_model: ModelT | None = None
    """A variant that predicts each training issue time without the fold in `ModelInputs.fold_ids`.
    A model that cannot overfit may return itself."""


@dataclass(frozen=True)
class ForecastModel(ABC):
    """A fitted probabilistic model of the targets of `task`.

    A subclass is a frozen dataclass, implements `fit` and `predict`, and is stored through the
    `Schema` that is passed to `localcast.models.registry.register_model`.
    """

    capabilities: ClassVar[ModelCapabilities] = ModelCapabilities()

    task: ForecastTask

    @classmethod
    @abstractmethod
    def fit(cls, context: FitContext) -> FitResult[Self]:
        """Fit the model to `context.dataset`."""

    @abstractmethod
    def predict(self, inputs: ModelInputs) -> ForecastsByTarget:
        """Return a distribution (site, issue, lead) per target, in the order of `task.targets`.

        A forecast must not depend on any feature after its issue time.
        """

    @property
    def context_length(self) -> int:
        """The number of feature steps that a forecast reads beyond the ridge regression's."""
        return 0

    @classmethod
    def get_default_settings(cls, step: pd.Timedelta) -> dict[str, Any]:
        """Return the values of the `Settings` fields that the user and the preset leave unset."""
        return {"mode": "mimo"}

    @classmethod  # noqa: B027
    def validate_settings(cls, data_source: TrainingDataSource, settings: Settings) -> None:
        """Raise `InputError`, before any fitting, if `settings` do not suit the data."""

    @classmethod  # noqa: B027
    def validate_dataset(cls, dataset: TrainingDataset, settings: Settings) -> None:
        """Raise `InputError` if `dataset` has too few samples for the model."""

    @classmethod
    def restrict_sampler(
        cls, sampler: IssueTimeSampler, dataset: TrainingDataset, settings: Settings
    ) -> IssueTimeSampler:
        """Limit `sampler` to the issue times that `fit` can predict out of sample."""
        if cls.capabilities.trains_on_validation:
            return sampler
        is_validation = np.arange(len(dataset.source.time)) >= dataset.train_step_count - 1
        issue_count = max(sampler.count, MIN_VALIDATION_ISSUE_COUNT)
        return replace(
            sampler,
            candidate_mask=sampler.candidate_mask & is_validation,
            count=issue_count,
            shared_count=issue_count,
        )

    def exclude_validation(self) -> Self:
        """Return the fit without fold 0, from which warning thresholds are chosen.

        The default suits a model that did not train on validation data, or cannot overfit it.
        """
        return self

    def get_rejection_reason(self, site_name: str, position: FloatArray) -> Diagnostic | None:
        """Return why an unseen site at `position` (latitude, longitude) is unsupported, or None."""
        return None

    def find_ridge_only_targets(self, horizon: int) -> list[str]:
        """Return the targets whose network correction has no weight at any lead to `horizon`."""
        return []
