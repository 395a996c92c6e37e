"""Conversion of observations and guidance to and from archive tables, with their validation."""

import numpy as np
import pandas as pd

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import AIR_TEMPERATURES, DAY
from localcast.data.construction import build_observations
from localcast.data.frequency import find_outlier_dates
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset, make_grid_archive_error
from localcast.data.provenance import Provenance
from localcast.data.site_position import find_position_conflicts
from localcast.data.time_grid import TimeGrid
from localcast.inference.model_artifact import ModelArtifact
from localcast.inference.site_matching import match_sites, validate_time_step
from localcast.io.guidance.quality_control import mask_invalid_guidance_series
from localcast.io.inferred_schema import InferredSchema
from localcast.storage.archive import KEY_COLUMNS, Archive

REVISION_TOLERANCE = 1.0
"""In °C or mm. Rounding and a provider's later release change a value by less than this."""
MAX_REPLACED_DAYS = 62
"""An update may replace this many days with unrelated values, as after ingesting a wrong file."""


def convert_observations_to_tables(
    artifact: ModelArtifact, observations: ObservationDataset
) -> dict[str, pd.DataFrame]:
    """Return the rows for the archive tables `observations` and `places`, by table name.

    A single unnamed site takes the name of a single-site model's site.
    """
    model_sites = artifact.pipeline.site_names
    values = observations.to_archive_rows()
    validate_time_step(artifact.pipeline, observations)
    if observations.is_reanalysis and not artifact.is_reanalysis:
        raise InputError(
            "This data comes from a weather model, and the record from instruments. Forecasts "
            "must not be scored against it. Give observations, or give it as ",
            Option("guidance"),
            ".",
        )
    positions = pd.DataFrame(
        observations.coordinates, observations.sites.astype("str"), ["lat", "lon"]
    )
    positions = positions.rename_axis("site").reset_index().melt("site").dropna()
    tables = {"observations": values, "places": positions}
    if not observations.has_site_names and len(model_sites) == 1:
        return {name: table.assign(site=model_sites[0]) for name, table in tables.items()}
    return tables


def validate_revisions(overlap: pd.DataFrame) -> None:
    """Raise `InputError` if new values disagree with the archived ones as another site's would.

    `overlap` pairs each new `value` with `value_archived`. A real revision changes a few
    values or adds a constant offset, so the median difference is removed before the comparison.
    """
    values = overlap[["value", "value_archived"]]
    # Pairs of zeros are uninformative, because any two gauges agree on most dry days.
    is_informative = values.notna().all(axis=1) & (values != 0).any(axis=1)
    rows = overlap[is_informative & overlap["variable"].isin([*AIR_TEMPERATURES, "precip"])]
    differences = rows["value"] - rows["value_archived"]
    differences -= differences.groupby([rows["site"], rows["variable"]]).transform("median")
    rows = rows.assign(
        mismatch=differences.abs() > REVISION_TOLERANCE, day=rows["time"].dt.normalize()
    )
    by_site = rows.groupby("site").agg({"mismatch": "mean", "day": "nunique"})
    for site, mismatch_fraction, day_count in by_site.itertuples():
        if mismatch_fraction > 0.5 and day_count > MAX_REPLACED_DAYS:
            raise InputError(
                f"The new data contradicts {mismatch_fraction:.0%} of what the archive has for "
                f"{site}, over {day_count:,} days. Check that it is that site's, in the same "
                "units. To replace the record, give it to `localcast run`, or "
                f"{MAX_REPLACED_DAYS} days at a time."
            )


def validate_new_positions(
    positions: pd.DataFrame, archive: Archive, artifact: ModelArtifact
) -> None:
    """Raise `InputError` if rows for the table `places` would put another site under a known name.

    The reference is the model's position for the site, or else the archived one.
    """
    pipeline, columns = artifact.pipeline, ["lat", "lon"]
    received = positions.pivot(index="site", columns="variable", values="value")
    reference = pd.DataFrame(pipeline.coordinates, list(pipeline.site_names), columns)
    reference = reference.combine_first(
        archive.read_latest_pivoted("places").reindex(columns=columns)
    )
    conflicts = find_position_conflicts(
        received.reindex(columns=columns).to_numpy(float),
        reference.reindex(received.index)[columns].to_numpy(float),
    )
    for row_index, distance_km in conflicts.items():
        raise InputError(
            f"The coordinates in the new data are {distance_km:,.0f} km from those of "
            f"{received.index[row_index]}, so it is another site. Give it a name of its own with ",
            Option("site"),
            " or in the file, or correct the coordinates. If the earlier ones were wrong, repeat "
            "`localcast run`.",
        )


def validate_known_sites(
    new_sites: pd.Index, observations: ObservationDataset, artifact: ModelArtifact
) -> None:
    """Raise `InputError` if the model can forecast none of `new_sites`.

    Their data would advance the issue time without adding any information.
    """
    if new_sites.isin(artifact.pipeline.site_names).any():
        return
    site_indices = observations.sites.get_indexer(new_sites.intersection(observations.sites))
    match_sites(artifact.pipeline, observations.select_sites(site_indices), observations.time[-1])


def convert_guidance_to_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Melt a guidance table into the rows of the archive table `guidance`."""
    rows = table.melt(KEY_COLUMNS["guidance"][:-1]).dropna(subset="value")
    return rows.assign(value=rows["value"].astype(float).round(4))


def read_archived_observations(archive: Archive, artifact: ModelArtifact) -> ObservationDataset:
    """Return the latest revision of every archived observation, with quality control rerun."""
    values = archive.read_latest_pivoted("observations")
    if values.empty and artifact.pipeline.cell_radius_km:
        raise make_grid_archive_error()
    if values.empty:
        raise InputError(
            "The archive has no observations yet. Give the files of the record so far: "
            "localcast update DIR DATA..."
        )
    step = artifact.pipeline.task.step
    table = values.reset_index()
    # An archive is append-only, so a row with a mistyped year can only be excluded on reading.
    table = table[~find_outlier_dates(table["time"].to_numpy("M8[s]"))]
    training_options = artifact.read_options
    training_schema = InferredSchema.from_options(training_options)
    archive_schema = InferredSchema()
    archive_schema.copy_model_entries(training_schema)
    return build_observations(
        _align_row_times(table, step) if step < DAY else table,
        step,
        Provenance("the archive", (), ()),
        coordinates=archive.read_latest_pivoted("places"),
        timezone=training_schema.timezone,
        day_ends=training_options.day_ends if step == DAY else None,
        is_reanalysis=artifact.is_reanalysis,
        options=archive_schema.store_in_options(ReadOptions(encoding=training_options.encoding)),
    )


def _align_row_times(table: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    """Move each row to the nearest step of the prevailing time grid.

    Each update is aligned separately, so updates can differ in phase, as 10:00 and 10:30 do. If
    several rows fall on one step, each variable takes its value from the nearest row that has one.
    """
    times = table["time"].to_numpy("M8[s]")
    grid = TimeGrid.fit(times, step)
    aligned_times = grid.get_times(grid.find_nearest_indices(times))
    if (aligned_times == times).all():
        return table
    order = np.argsort(np.abs(aligned_times - times), stable=True)
    rows = table.assign(time=aligned_times).iloc[order]
    return rows.groupby(["site", "time"], as_index=False).first()


def read_archived_guidance(
    archive: Archive, since: pd.Timestamp | None, step: pd.Timedelta
) -> GuidanceDataset | None:
    """Return the archived guidance from `since` on, or None if there is none."""
    table = archive.read_latest_pivoted("guidance", since).dropna(how="all").astype(np.float32)
    if table.empty:
        return None
    rows = table.reset_index().sort_values(["site", "time", "issue_time"], ignore_index=True)
    # Runs are ingested one at a time, so the checks that compare runs can only be made here.
    mask_invalid_guidance_series(rows, step, [])
    return GuidanceDataset.from_deterministic_table(rows)
