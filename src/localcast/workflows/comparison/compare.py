"""Model comparison: candidates trained with several seeds and scored on the same test cases."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import add

import pandas as pd
import xarray as xr

from localcast.core.config import validate_integer
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.executor import ExecutionContext, Executor, discard_progress
from localcast.core.formatting import format_timestamp
from localcast.core.options import Option
from localcast.core.parallel import ItemT, ResultT
from localcast.data.observations import ObservationDataset
from localcast.features.task import ForecastTask
from localcast.inference.engine import BASELINE_SYSTEMS, generate_forecasts
from localcast.inference.model_artifact import REANALYSIS_DIAGNOSTIC
from localcast.inference.pipeline import ForecastPipeline
from localcast.inference.request import InferenceRequest
from localcast.inference.site_matching import match_sites
from localcast.io.time_arguments import TimeLike
from localcast.nn.ensemble_training import map_torch_jobs
from localcast.verification.model_comparison import (
    ModelErrors,
    compute_error_sums,
    group_model_errors,
)
from localcast.workflows.backtesting.origins import (
    describe_backtest_coverage,
    select_backtest_origins,
)
from localcast.workflows.comparison.candidates import CandidateModels

logger = logging.getLogger(__name__)

MAX_SEED_COUNT = 100


@dataclass(frozen=True)
class ComparisonResult:
    """The errors of the candidate models and the baselines."""

    candidates: CandidateModels
    candidate_table: pd.DataFrame
    """`CandidateModels.factor_levels`, with the mean `train_seconds` per seed."""
    model_errors: dict[tuple[str, str], ModelErrors]
    ridge_only_fractions: pd.DataFrame
    """By candidate and target, the fraction of seeds whose network correction got zero weight."""
    diagnostics: tuple[Diagnostic, ...]


def compare_candidates(
    candidates: CandidateModels,
    device: str,
    seed_count: int,
    start: TimeLike | None,
    every: int | None,
    delay: int,
    context: ExecutionContext,
) -> ComparisonResult:
    """Train and backtest each candidate with `seed_count` consecutive seeds from its own."""
    validate_integer("seeds", seed_count, 1, MAX_SEED_COUNT)
    observations, plans, task = candidates.observations, candidates.plans, candidates.common_task
    split, labels = plans[0].split, list(candidates.factor_levels.index)
    training_cutoff = split.validation_end
    issue_times = select_backtest_origins(task, training_cutoff, observations, start, every, delay)
    if issue_times[0] < training_cutoff:
        raise InputError(
            Option("start"),
            f" is before the end of validation, {format_timestamp(training_cutoff, task.step)}. "
            "Give a later one, or none.",
        )
    logger.info("Comparing %d candidates with %d seeds each", len(plans), seed_count)
    # The baselines come from the first seed of the plan with the most variables.
    baseline_index = max(range(len(plans)), key=lambda index: len(plans[index].task.variables))
    # Jobs are pickled with their closure, which must not include the progress reporter.
    executor = context.executor

    def run_job(job: tuple[int, int]) -> tuple[xr.Dataset, float, list[str]]:
        seed_offset, plan_index = job
        start_seconds, plan = time.perf_counter(), plans[plan_index]
        settings = replace(plan.settings, seed=(plan.settings.seed + seed_offset) % 2**32)
        pipeline = replace(plan, settings=settings).fit(device, discard_progress, executor).pipeline
        train_seconds = time.perf_counter() - start_seconds
        baselines = BASELINE_SYSTEMS if job == (0, baseline_index) else ()
        request = InferenceRequest(
            issue_times, ("model", *baselines), (), delay, include_observed=True
        )
        sums = _accumulate_run_errors(pipeline, observations, request, task, executor)
        sums = sums.assign_coords(label=("run", [labels[plan_index], *baselines]))
        return sums, train_seconds, pipeline.find_ridge_only_targets(task.horizon)

    with context.progress.track_task("Comparing") as advance:

        def map_jobs(function: Callable[[ItemT], ResultT], items: list[ItemT]) -> Iterator[ResultT]:
            # Gridded data stays in this process, and each of its jobs distributes its own chunks.
            results = map(function, items) if observations.grid else executor(function, items)
            for result in results:
                advance(1 / len(items))
                yield result

        # SISO jobs take longest and are scheduled first, so that no core is idle at the end.
        jobs = list(product(range(seed_count), range(len(plans))))
        jobs.sort(key=lambda job: plans[job[1]].settings.mode != "siso")
        job_sums, job_seconds, ridge_only_targets = zip(
            *map_torch_jobs(run_job, jobs, map_jobs), strict=True
        )
    run_errors = xr.concat(job_sums, "run", join="inner")
    label_order = pd.Index([*labels, *BASELINE_SYSTEMS]).get_indexer(run_errors["label"])
    run_errors = run_errors.isel(run=label_order.argsort(stable=True))
    job_labels = [labels[plan_index] for _, plan_index in jobs]
    mean_seconds = pd.Series(job_seconds, job_labels).groupby(level=0).mean()
    is_ridge_only = {
        name: [name in targets for targets in ridge_only_targets] for name in task.targets
    }
    diagnostics = [
        split.describe(task.step, observations),
        *describe_backtest_coverage(issue_times, training_cutoff, task, delay),
        *candidates.diagnostics,
        *plans[baseline_index].diagnostics,
    ]
    if observations.is_reanalysis:
        diagnostics.append(REANALYSIS_DIAGNOSTIC)
    return ComparisonResult(
        candidates,
        candidates.factor_levels.assign(train_seconds=mean_seconds),
        group_model_errors(run_errors, task.horizon * task.step, BASELINE_SYSTEMS),
        pd.DataFrame(is_ridge_only, job_labels).groupby(level=0).mean().loc[labels],
        tuple(diagnostics),
    )


def _accumulate_run_errors(
    pipeline: ForecastPipeline,
    observations: ObservationDataset,
    request: InferenceRequest,
    common_task: ForecastTask,
    executor: Executor,
) -> xr.Dataset:
    """Return error sums over the targets and leads of `common_task`, with a `run` per system.

    The sums of gridded data are pooled over its cells.
    """

    def reduce_chunk(chunk: xr.Dataset) -> xr.Dataset:
        return compute_error_sums(
            chunk.sel(variable=list(common_task.targets), lead=common_task.leads)
        )

    site_mapping = match_sites(pipeline, observations, request.issue_times[0])
    chunks = generate_forecasts(pipeline, site_mapping, request, reduce_chunk, executor)
    if observations.grid:
        sums = reduce(add, (chunk.sum("site") for chunk in chunks))
    else:
        sums = xr.concat(list(chunks), "site")
    return sums.drop_vars("system").rename(system="run")
