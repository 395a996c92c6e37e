"""Matching of the data's sites to a model's sites, and checks that the data suits the model."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray, IntArray
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import DiagnosticError, InputError
from localcast.core.formatting import format_list
from localcast.core.geo import compute_distances_km
from localcast.core.options import Option
from localcast.core.time_steps import format_step_option
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.data.site_position import find_position_conflicts
from localcast.features.loading import MIN_HISTORY_STEPS, build_data_source, count_valid_values
from localcast.features.pipeline import FeaturePipeline
from localcast.features.pipeline_fitting import add_unseen_sites
from localcast.inference.pipeline import ForecastPipeline
from localcast.postprocessing.guidance.wind_direction import get_source_columns

logger = logging.getLogger(__name__)

MAX_SITE_DISTANCE_KM = 500
"""The maximum distance of a forecast site from the nearest training station."""
MAX_DIAGNOSTICS_PER_CHECK = 5


@dataclass(frozen=True)
class SiteMapping:
    """The data's sites in the model's site order: the trained sites first, then the unseen ones."""

    observations: ObservationDataset
    feature_pipeline: FeaturePipeline
    """The model's feature pipeline, extended by the unseen sites."""
    site_names: tuple[str, ...]
    """By site index, like `coordinates` and `data_rows`."""
    coordinates: FloatArray
    data_rows: IntArray
    """Each site's index in `observations`, or -1 if it is absent or rejected."""
    sites: IntArray
    """The indices of the sites to forecast."""
    diagnostics: tuple[Diagnostic, ...]
    guidance: pd.DataFrame | None = None
    """The guidance table, with the model's site names."""


@dataclass(frozen=True)
class _SiteRejection:
    """The rows of the data's sites that get no forecast for one reason."""

    rows: list[int]
    diagnostic: Diagnostic


def match_sites(
    pipeline: ForecastPipeline, observations: ObservationDataset, first_issue_time: pd.Timestamp
) -> SiteMapping:
    """Match sites by name, unless the coordinates conflict with those of the trained site.

    An unseen site's climatology is fitted to its history through `first_issue_time`. Raises
    `InputError` if no site can be forecast.
    """
    task, trained_names = pipeline.task, pd.Index(pipeline.site_names)
    is_implicit_site = not observations.has_site_names and len(trained_names) == 1
    names = trained_names if is_implicit_site else observations.sites
    site_indices = trained_names.get_indexer(names)
    coordinates = observations.coordinates.astype(float)
    trained_coordinates = np.where(
        site_indices[:, None] >= 0, pipeline.coordinates[site_indices], np.nan
    )
    conflicts = {
        row: (names[row], distance_km)
        for row, distance_km in find_position_conflicts(coordinates, trained_coordinates).items()
    }
    if conflicts:
        # Guidance and plots look sites up by name, so the conflicting trained sites are renamed.
        is_conflicting = trained_names.isin(names[list(conflicts)])
        trained_names = trained_names.where(~is_conflicting, trained_names + " (trained position)")
        names, site_indices[list(conflicts)] = observations.sites, -1

    rejections = _reject_distant_sites(pipeline, names, site_indices, coordinates)
    unseen_rows = _exclude_rejected(np.flatnonzero(site_indices < 0), rejections)
    rejections += _reject_unsupported_sites(pipeline, names, unseen_rows, coordinates)
    unseen_rows = _exclude_rejected(unseen_rows, rejections)

    diagnostics = []
    if missing_inputs := [name for name in task.covariates if name not in observations.variables]:
        diagnostics.append(Diagnostic("missing_model_inputs", variables=missing_inputs))
    feature_pipeline, added_rows = pipeline.feature_pipeline, unseen_rows
    if len(unseen_rows):
        history = observations.truncate(first_issue_time)
        valid_counts = count_valid_values(history, unseen_rows)
        has_enough_history = valid_counts.filter(task.targets).max(axis=1) >= MIN_HISTORY_STEPS
        added_rows, short_rows = unseen_rows[has_enough_history], unseen_rows[~has_enough_history]
        rejections += _reject_short_histories(pipeline, names, short_rows, conflicts)
        if len(added_rows):
            data_source = build_data_source(
                history, valid_counts[has_enough_history], task, history.time
            )
            feature_pipeline = add_unseen_sites(feature_pipeline, pipeline.coordinates, data_source)
            site_indices[added_rows] = len(trained_names) + np.arange(len(added_rows))
            diagnostics += _describe_unseen_sites(names, added_rows, conflicts)

    for rejection in rejections:
        site_indices[rejection.rows] = -1
    reasons = [rejection.diagnostic for rejection in rejections[:MAX_DIAGNOSTICS_PER_CHECK]]
    accepted_rows = np.flatnonzero(site_indices >= 0)
    if not len(accepted_rows):
        raise DiagnosticError(reasons[0])
    logger.debug(
        "Matched %d of %d sites, %d of them unseen", len(accepted_rows), len(names), len(added_rows)
    )
    sites = site_indices[accepted_rows]
    diagnostics += _check_climatology_coverage(feature_pipeline, sites, names[accepted_rows])
    data_rows = np.full(len(trained_names) + len(added_rows), -1)
    data_rows[sites] = accepted_rows
    return SiteMapping(
        observations,
        feature_pipeline,
        (*trained_names, *names[added_rows]),
        np.vstack([pipeline.coordinates, coordinates[added_rows]]),
        data_rows,
        sites,
        (*diagnostics, *reasons),
    )


def attach_guidance(
    site_mapping: SiteMapping, pipeline: ForecastPipeline, guidance: GuidanceDataset | None
) -> SiteMapping:
    """Return `site_mapping` with `guidance`, which the model must have been trained to use."""
    diagnostics = list(site_mapping.diagnostics)
    if guidance is None:
        if pipeline.guidance_postprocessor:
            diagnostics.append(Diagnostic("guidance_not_given"))
        return replace(site_mapping, diagnostics=tuple(diagnostics))
    expected_columns = get_source_columns(pipeline.require_guidance().schema.columns)
    missing_columns = [name for name in expected_columns if name not in guidance.variables]
    if len(missing_columns) == len(expected_columns):
        raise InputError(
            f"The model was trained on guidance with {format_list(expected_columns, 8)}, but this "
            f"has {format_list(guidance.variables, 8)}. Give guidance from the same weather model."
        )
    if missing_columns:
        diagnostics.append(Diagnostic("missing_guidance_inputs", columns=missing_columns))
    table = guidance.mean_table
    if len(site_mapping.observations.sites) == 1:
        table = table.assign(site=site_mapping.site_names[site_mapping.sites[0]])
    return replace(site_mapping, diagnostics=tuple(diagnostics), guidance=table)


def validate_time_step(pipeline: ForecastPipeline, observations: ObservationDataset) -> None:
    """Raise `InputError` if the data's time step differs from the model's."""
    data_step, model_step = observations.step, pipeline.task.step
    if data_step != model_step:
        raise InputError(
            f"The data's step is {format_step_option(data_step)} and the model's is "
            f"{format_step_option(model_step)}. Give data with the model's step, or train on "
            "this data."
        )


def validate_data_compatibility(
    pipeline: ForecastPipeline, observations: ObservationDataset
) -> None:
    """Raise `InputError` if the data has a different time step, or no value of any target."""
    validate_time_step(pipeline, observations)
    targets = pipeline.task.targets
    if not observations.find_observed_steps(targets).any():
        raise InputError(
            f"The model forecasts {', '.join(targets)}, but the data has no values of that. Name "
            "the right column with ",
            Option("columns"),
            ", or train on this data.",
        )


def list_nonseasonal_targets(
    feature_pipeline: FeaturePipeline, sites: IntArray, names: Sequence[str]
) -> list[tuple[str, str]]:
    """Return the pairs of site name and target that have a climatology without a seasonal cycle."""
    has_climatology = feature_pipeline.has_climatology(sites)
    lacks_cycle = has_climatology & ~feature_pipeline.has_seasonal_cycle(sites)
    targets = feature_pipeline.task.targets
    return [(names[row], targets[column]) for row, column in np.argwhere(lacks_cycle.T)]


def group_sites_by_variables(pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, ...], list[str]]:
    """Group (site, variable) pairs into the sites that share each set of variables."""
    variables_by_site: dict[str, list[str]] = {}
    for site, variable in pairs:
        variables_by_site.setdefault(site, []).append(variable)
    sites_by_variables: dict[tuple[str, ...], list[str]] = {}
    for site, variables in variables_by_site.items():
        sites_by_variables.setdefault(tuple(variables), []).append(site)
    return sites_by_variables


def _check_climatology_coverage(
    feature_pipeline: FeaturePipeline, sites: IntArray, names: pd.Index
) -> list[Diagnostic]:
    """Report the targets that have no climatology, or no seasonal cycle, at some of `sites`."""
    availability = zip(
        feature_pipeline.task.targets, feature_pipeline.has_climatology(sites), strict=True
    )
    diagnostics = [
        Diagnostic("target_without_history", variable=target, sites=names[~is_available])
        for target, is_available in availability
        if not is_available.all()
    ]
    nonseasonal_pairs = list_nonseasonal_targets(feature_pipeline, sites, names)
    sites_by_targets = group_sites_by_variables(nonseasonal_pairs)
    return diagnostics + [
        Diagnostic("no_seasonal_climatology", sites=site_names, variables=variables)
        for variables, site_names in list(sites_by_targets.items())[:MAX_DIAGNOSTICS_PER_CHECK]
    ]


def _describe_unseen_sites(
    names: pd.Index, added_rows: IntArray, conflicts: dict[int, tuple[str, float]]
) -> list[Diagnostic]:
    diagnostics = []
    for row in [row for row in added_rows if row in conflicts][:MAX_DIAGNOSTICS_PER_CHECK]:
        trained_site, distance_km = conflicts[row]
        diagnostics.append(
            Diagnostic(
                "site_position_conflict",
                site=names[row],
                trained_site=trained_site,
                distance_km=distance_km,
            )
        )
    return [*diagnostics, Diagnostic("unseen_sites", sites=names[added_rows])]


def _exclude_rejected(rows: IntArray, rejections: Iterable[_SiteRejection]) -> IntArray:
    rejected_rows = [row for rejection in rejections for row in rejection.rows]
    return np.setdiff1d(rows, rejected_rows).astype(int)


def _reject_distant_sites(
    pipeline: ForecastPipeline, names: pd.Index, site_indices: IntArray, coordinates: FloatArray
) -> list[_SiteRejection]:
    """Reject the sites that are too far from every training station, or outside a trained grid."""
    has_moved = (pipeline.coordinates[site_indices] != coordinates).any(1)
    has_new_position = (site_indices < 0) | has_moved
    nearest_km = {
        row: compute_distances_km(coordinates[row, None], pipeline.coordinates).min()
        for row in np.flatnonzero(has_new_position).tolist()
    }
    is_gridded = pipeline.cell_radius_km is not None
    limit_km = pipeline.cell_radius_km or MAX_SITE_DISTANCE_KM
    rejections = []
    if distant_rows := [row for row, distance in nearest_km.items() if distance > limit_km]:
        distances = [nearest_km[row] for row in distant_rows]
        if is_gridded:
            diagnostic = Diagnostic(
                "site_outside_trained_grid",
                sites=names[distant_rows],
                min_distance_km=min(distances),
                max_distance_km=max(distances),
            )
        else:
            diagnostic = Diagnostic(
                "site_too_distant",
                sites=names[distant_rows],
                min_distance_km=min(distances),
                max_distance_km=max(distances),
                limit_km=limit_km,
            )
        rejections.append(_SiteRejection(distant_rows, diagnostic))
    unlocated_rows = [
        row for row, distance in nearest_km.items() if np.isnan(distance) and site_indices[row] < 0
    ]
    if is_gridded and unlocated_rows:
        diagnostic = Diagnostic("grid_model_needs_coordinates", sites=names[unlocated_rows])
        rejections.append(_SiteRejection(unlocated_rows, diagnostic))
    return rejections


def _reject_unsupported_sites(
    pipeline: ForecastPipeline, names: pd.Index, unseen_rows: IntArray, coordinates: FloatArray
) -> list[_SiteRejection]:
    """Reject the unseen sites that the model cannot forecast, grouped by identical reason."""
    groups: dict[str, _SiteRejection] = {}
    for row in unseen_rows.tolist():
        if reason := pipeline.models[0].get_rejection_reason(names[row], coordinates[row]):
            key = repr((reason.code, reason.parameters | {"sites": None}))
            groups.setdefault(key, _SiteRejection([], reason)).rows.append(row)
    rejections = []
    for group in groups.values():
        parameters = group.diagnostic.parameters | {"sites": names[group.rows]}
        rejections.append(
            replace(group, diagnostic=Diagnostic(group.diagnostic.code, **parameters))
        )
    return rejections


def _reject_short_histories(
    pipeline: ForecastPipeline,
    names: pd.Index,
    short_rows: IntArray,
    conflicts: dict[int, tuple[str, float]],
) -> list[_SiteRejection]:
    """Reject unseen sites with too little history for a climatology, in the order of the rows."""
    rejections = []
    if unknown_rows := [row for row in short_rows.tolist() if row not in conflicts]:
        diagnostic = Diagnostic(
            "unseen_site_history_too_short",
            sites=names[unknown_rows],
            trained_sites=pipeline.site_names,
            min_steps=MIN_HISTORY_STEPS,
        )
        rejections.append(_SiteRejection(unknown_rows, diagnostic))
    for row in conflicts.keys() & short_rows.tolist():
        trained_site, distance_km = conflicts[row]
        diagnostic = Diagnostic(
            "relocated_site_history_too_short",
            site=names[row],
            trained_site=trained_site,
            distance_km=distance_km,
            min_steps=MIN_HISTORY_STEPS,
        )
        rejections.append(_SiteRejection([row], diagnostic))
    return sorted(rejections, key=lambda rejection: rejection.rows[0])
