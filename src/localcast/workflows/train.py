"""The training workflow."""

import logging

from localcast.core.executor import ExecutionContext
from localcast.inference.model_artifact import ModelArtifact
from localcast.training.plan import TrainingPlan

logger = logging.getLogger(__name__)


def run_training(plan: TrainingPlan, device: str, context: ExecutionContext) -> ModelArtifact:
    """Fit `plan` on the executor of `context`."""
    logger.info("Training at %d sites on device %s", len(plan.data_source.site_names), device)
    with context.progress.track_task("Training") as advance:
        return plan.fit(device, advance, context.executor)
