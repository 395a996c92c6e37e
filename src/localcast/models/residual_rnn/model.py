"""The default model: a ridge regression, a residual RNN ensemble and their calibration."""

from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from localcast.calibration.calibrators import Calibration
from localcast.core.config import NetworkConfig, Settings
from localcast.core.variables import DAY
from localcast.features.cross_validation import FOLD_COUNT
from localcast.features.data_source import TrainingDataSource
from localcast.features.issue_time_sampler import IssueTimeSampler
from localcast.features.training_dataset import TrainingDataset
from localcast.models.base import FitContext, FitResult, ForecastModel, ModelCapabilities
from localcast.models.inputs import ModelInputs
from localcast.models.network_limits import check_network_limits
from localcast.models.residual_rnn.predictor import ResidualRNN
from localcast.stats.distributions import ForecastsByTarget


@dataclass(frozen=True)
class ResidualRNNModel(ForecastModel):
    """`ResidualRNN`, calibrated on its out-of-fold errors."""

    capabilities = ModelCapabilities(has_networks=True)

    predictor: ResidualRNN
    calibration: Calibration

    @classmethod
    def fit(cls, context: FitContext) -> FitResult[Self]:
        predictor, prediction = ResidualRNN.fit(
            context.dataset,
            context.calibration_set.sampler,
            context.fit_ridge(),
            NetworkConfig.from_settings(context.settings),
            context.device,
            context.report_progress,
        )
        calibration, out_of_fold = context.calibration_set.calibrate(context.task, prediction)
        return FitResult(cls(context.task, predictor, calibration), out_of_fold)

    def predict(self, inputs: ModelInputs) -> ForecastsByTarget:
        base_forecast = inputs.predict_ridge(self.predictor.ridge)
        prediction = self.predictor.predict(inputs.features, inputs.issue_indices, base_forecast)
        return self.calibration.apply(self.task, prediction, inputs.climatology)

    @property
    def context_length(self) -> int:
        return self.predictor.context_length

    @classmethod
    def get_default_settings(cls, step: pd.Timedelta) -> dict[str, Any]:
        sizes = {"window": 7, "batch_size": 80} if step >= DAY else {"window": 17, "batch_size": 48}
        return sizes | {
            "cell": "lstm",
            "mode": "mimo",
            "layers": 1,
            "width": 32,
            "dropout": 0.0,
            "learning_rate": 0.05,
            "ensemble": FOLD_COUNT,
            "early_stopping": 0,
        }

    @classmethod
    def validate_settings(cls, data_source: TrainingDataSource, settings: Settings) -> None:
        check_network_limits(data_source.task, settings)

    @classmethod
    def restrict_sampler(
        cls, sampler: IssueTimeSampler, dataset: TrainingDataset, settings: Settings
    ) -> IssueTimeSampler:
        """Keep the folds that an ensemble member leaves out."""
        member_count = NetworkConfig.from_settings(settings).ensemble
        if member_count >= FOLD_COUNT:
            return sampler
        has_member = dataset.context.fold_ids < member_count
        return replace(sampler, candidate_mask=sampler.candidate_mask & has_member)

    def exclude_validation(self) -> Self:
        return replace(self, predictor=self.predictor.exclude_validation())

    def find_ridge_only_targets(self, horizon: int) -> list[str]:
        task = self.task
        return [
            target
            for target in task.targets
            if self.predictor.has_negligible_weight(task.get_channel_indices((target,)), horizon)
        ]
