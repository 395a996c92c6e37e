"""Out-of-fold pipelines, whose regressions and networks exclude the validation period."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from localcast.inference.pipeline import ForecastPipeline


def iter_out_of_fold_pipelines(
    pipeline: ForecastPipeline, issue_times: pd.DatetimeIndex
) -> Iterator[tuple[ForecastPipeline, pd.DatetimeIndex]]:
    """Partition `issue_times`, and yield each subset with a pipeline that was fitted without it.

    `issue_times` must not precede `pipeline.holdout_start`. If that is None, there are no such fits
    and `pipeline` itself is yielded.
    """
    if pipeline.holdout_start is None:
        yield pipeline, issue_times
        return
    models = tuple(model.exclude_validation() for model in pipeline.models)
    baselines = replace(pipeline.baselines, ridge=pipeline.baselines.ridge.exclude_validation())
    pipeline = replace(pipeline, models=models, baselines=baselines)
    postprocessor = pipeline.guidance_postprocessor
    if postprocessor is None:
        yield pipeline, issue_times
        return
    fold_ids = postprocessor.find_fold_ids(issue_times)
    for fold in np.unique(fold_ids):
        fold_postprocessor = replace(
            postprocessor, emos_models=postprocessor.fold_emos_models[fold]
        )
        yield (
            replace(pipeline, guidance_postprocessor=fold_postprocessor),
            issue_times[fold_ids == fold],
        )
