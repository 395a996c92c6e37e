"""Operational verification: archiving issued forecasts, scoring them and detecting drift."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.core.executor import ExecutionContext
from localcast.core.variables import DAY
from localcast.events.expressions import Event
from localcast.events.identifiers import compute_event_identifiers
from localcast.inference.forecast_tables import build_event_table, build_forecast_table
from localcast.inference.model_artifact import ModelArtifact
from localcast.inference.request import DECILES, FORECAST_DIMS, InferenceRequest
from localcast.storage.archive import FLOAT_COLUMNS, Archive
from localcast.verification.accumulators import GUIDED_REFERENCE_SYSTEMS, ScoreAccumulator
from localcast.verification.event_scores import NO_THRESHOLD_NOTE, compute_event_scores
from localcast.verification.skill_tests import (
    SIMPLE_BASELINES,
    SkillAssessment,
    assess_guided_skill,
    assess_skill,
    detect_drift,
)
from localcast.workflows.forecast import ForecastResult
from localcast.workflows.site_chunks import iter_chunks_with_progress

logger = logging.getLogger(__name__)

VERIFICATION_WINDOW = 365 * DAY
DRIFT_WINDOW = 90 * DAY
MAX_VERIFICATION_CASES = 60_000
"""Shortens `VERIFICATION_WINDOW` for a run with many sites or a sub-daily time step."""
MIN_VERIFICATION_ISSUE_COUNT = 90
"""`MAX_VERIFICATION_CASES` never shortens the window to fewer issue times than this."""


@dataclass(frozen=True)
class OperationalScores:
    """The verification of the most recently issued forecasts."""

    forecasts: xr.Dataset
    """The model's archived forecasts, with the `observed` values."""
    accumulator: ScoreAccumulator
    event_scores: pd.DataFrame | None
    skill: SkillAssessment | None
    """The tests against the simple baselines, or None if no forecast has been observed yet."""
    guided_skill: SkillAssessment | None
    """The tests over the cases that had guidance, or None if no forecast had any."""
    diagnostics: tuple[Diagnostic, ...]
    drifted_variables: tuple[str, ...]
    """The variables for which a baseline beat the current model within `DRIFT_WINDOW`."""


def get_archived_baselines(artifact: ModelArtifact) -> tuple[str, ...]:
    """Return the reference systems whose forecasts are archived with the model's."""
    return (
        *SIMPLE_BASELINES,
        *(GUIDED_REFERENCE_SYSTEMS if artifact.pipeline.guidance_postprocessor else ()),
    )


def archive_forecast(
    archive: Archive, result: ForecastResult, artifact: ModelArtifact, current_time: pd.Timestamp
) -> None:
    """Append `result` to the archive tables `issues`, `forecasts` and `chances`."""
    issue_row = {
        "issue_time": result.forecasts.indexes["issue_time"],
        "issued": current_time,
        "learned_through": artifact.periods.validation_end,
    }
    archive.insert_rows("issues", pd.DataFrame(issue_row))
    forecasts = result.forecasts_by_system.drop_vars("event_probability", errors="ignore")
    for system in forecasts.indexes["system"]:
        rows = build_forecast_table(forecasts.sel(system=system)).dropna(subset="mean")
        archive.insert_rows("forecasts", rows.assign(system=system))
    event_rows = build_event_table(result.forecasts, artifact.pipeline.task.step)
    descriptions = {event.name: event.description for event in result.events}
    event_rows["meaning"] = event_rows["event"].map(descriptions)
    event_rows["event_id"] = _find_event_identifiers(event_rows, result.events)
    archive.insert_rows("chances", event_rows)


def score_archived_forecasts(
    archive: Archive, latest: ForecastResult, artifact: ModelArtifact, context: ExecutionContext
) -> OperationalScores:
    """Score the archived forecasts against the observations from which `latest` was made."""
    pipeline = artifact.pipeline
    step = pipeline.task.step
    issue_times = pd.DatetimeIndex(archive.read_table("issues")["issue_time"]).sort_values()
    max_issue_count = max(
        MAX_VERIFICATION_CASES // latest.forecasts["mean"].size, MIN_VERIFICATION_ISSUE_COUNT
    )
    issue_times = issue_times[issue_times > issue_times[-1] - VERIFICATION_WINDOW]
    issue_times = issue_times[-max_issue_count:]
    logger.info("Scoring %d archived forecasts", len(issue_times))
    request = InferenceRequest(
        issue_times, ("persistence",), (), include_observed=True, events=latest.events
    )
    chunks = iter_chunks_with_progress(
        "Scoring", pipeline, latest.site_mapping, request, _select_outcomes, context
    )
    outcomes = xr.concat(list(chunks), "site")
    forecast_rows = archive.read_table("forecasts", issue_times[0], "issue_time")
    forecasts = _unstack_archived_forecasts(forecast_rows, outcomes)
    was_issued = forecasts["mean"].sel(system="model", drop=True).notnull()
    forecasts["observed"] = outcomes["observed"].where(was_issued)
    accumulator = ScoreAccumulator.from_forecasts(forecasts, forecasts["observed"], step)
    scored_count = accumulator.losses.dropna("issue_time", how="all").sizes["issue_time"]
    guided_losses = accumulator.guided_losses
    event_scores = None
    if latest.events:
        event_rows = archive.read_table("chances", issue_times[0], "issue_time")
        event_scores = _score_archived_events(event_rows, outcomes, latest.events, step)
    coverage = Diagnostic(
        "operational_verification_period",
        issue_count=len(issue_times),
        scored_count=scored_count,
        first_issue_time=issue_times[0],
        step=step,
    )
    drift_start = max(artifact.periods.validation_end, issue_times[-1] - DRIFT_WINDOW)
    recent_losses = accumulator.losses.sel(issue_time=slice(drift_start, None))
    return OperationalScores(
        forecasts=forecasts.sel(system="model", drop=True),
        accumulator=accumulator,
        event_scores=event_scores,
        skill=assess_skill(accumulator.losses, step) if scored_count else None,
        guided_skill=None if guided_losses is None else assess_guided_skill(guided_losses, step),
        diagnostics=(coverage,),
        drifted_variables=tuple(detect_drift(recent_losses, step)),
    )


def _find_event_identifiers(rows: pd.DataFrame, events: Sequence[Event]) -> pd.Series:
    """Return the identifier that `events` give each row's `event` and `lead`, or "" if none."""
    identifiers = {
        (event.name, label): identifier
        for event in events
        for label, identifier in compute_event_identifiers(event).items()
    }
    keys = zip(rows["event"].tolist(), rows["lead"].astype(str).tolist(), strict=True)
    return pd.Series([identifiers.get(key, "") for key in keys], rows.index, object)


def _select_outcomes(chunk: xr.Dataset) -> xr.Dataset:
    return chunk[[name for name in ("observed", "event_outcome") if name in chunk]]


def _unstack_archived_forecasts(rows: pd.DataFrame, outcomes: xr.Dataset) -> xr.Dataset:
    """Convert archived `rows` to the inference engine's layout, with NaN where none was issued."""
    has_guided_rows = (rows["guided"] == 1).any()
    systems = ["model", *SIMPLE_BASELINES, *(GUIDED_REFERENCE_SYSTEMS if has_guided_rows else ())]
    axes = {"system": systems} | {dim: outcomes.indexes[dim] for dim in FORECAST_DIMS[1:]}
    full_index = pd.MultiIndex.from_product(axes.values())
    # The columns are the mean, the deciles, the wet probability and the guided flag.
    columns = rows.set_index(list(FORECAST_DIMS))[FLOAT_COLUMNS["forecasts"]].reindex(full_index)
    values = columns.to_numpy(np.float32).T.reshape(-1, *map(len, axes.values())).copy()
    if "history" in systems:
        # For a model that was trained without guidance, the unguided forecast is its own.
        unguided_values = values[:, systems.index("history")]
        unguided_values[...] = np.where(
            np.isnan(unguided_values[:1]), values[:, 0], unguided_values
        )
    variables = {
        "mean": (FORECAST_DIMS, values[0]),
        "quantiles": (("quantile_level", *FORECAST_DIMS), values[1:-2]),
        "wet_probability": (FORECAST_DIMS, values[-2]),
        "is_guided": (FORECAST_DIMS[1:], values[-1, 0] == 1),
    }
    return xr.Dataset(variables, axes | {"quantile_level": list(DECILES), "time": outcomes["time"]})


def _score_archived_events(
    rows: pd.DataFrame, outcomes: xr.Dataset, events: Sequence[Event], step: pd.Timedelta
) -> pd.DataFrame:
    """Score the archived probabilities of `events`.

    Rows that were issued under another definition of an event and lead are excluded.
    """
    event_outcomes = outcomes["event_outcome"]
    rows = rows[rows["event_id"] == _find_event_identifiers(rows, events)]
    lead_windows = pd.MultiIndex.from_arrays(
        [event_outcomes[name].to_numpy() for name in ("event", "lead_window_label")]
    )
    indices = (
        event_outcomes.indexes["site"].get_indexer(rows["site"]),
        event_outcomes.indexes["issue_time"].get_indexer(rows["issue_time"]),
        lead_windows.get_indexer(list(zip(rows["event"], rows["lead"].astype(str), strict=True))),
    )
    is_matched = np.min(indices, 0) >= 0
    systems = ["model", "climatology"]
    probabilities = np.full((len(systems), *event_outcomes.shape), np.nan, np.float32)
    archived_probabilities = rows[FLOAT_COLUMNS["chances"]].to_numpy()[is_matched].T
    probabilities[:, *np.array(indices)[:, is_matched]] = archived_probabilities
    cases = xr.Dataset(
        {
            "event_probability": (("system", *event_outcomes.dims), probabilities),
            "event_outcome": event_outcomes.where(~np.isnan(probabilities[0])),
        },
        {"system": systems},
    )
    score_table = compute_event_scores(
        cases, np.full((len(systems), len(lead_windows)), np.nan), step
    )
    return score_table.assign(note=score_table["note"].replace(NO_THRESHOLD_NOTE, ""))
