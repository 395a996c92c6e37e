"""Corrects the fetched guidance that releases up to 0.3.1 put into archives.

Corrections are appended as revisions, in which a NaN retracts the earlier value.
"""

import numpy as np
import pandas as pd

from localcast.core.variables import DAY
from localcast.providers.open_meteo_guidance import (
    GUIDANCE_VARIABLES,
    compute_availability_offset,
    get_first_run_time,
)
from localcast.storage.archive import KEY_COLUMNS, Archive
from localcast.storage.run_config import RunConfig

STATE_KEY = "guidance_migrated"
FORMER_AVAILABILITY_OFFSET = pd.Timedelta(hours=6)


def migrate_fetched_guidance(archive: Archive, config: RunConfig, now: pd.Timestamp) -> None:
    """Correct the guidance in `archive`, if it was fetched with the run's fetch specification.

    This acts once for each run that the archive has ingested. Also call it before ingesting a new
    run, since former and current rows cannot be separated once they share an issue time.
    """
    run_checksum = archive.get_state("run")
    if config.origin is None or config.guidance or archive.get_state(STATE_KEY) == run_checksum:
        return
    archive.set_state(STATE_KEY, run_checksum or b"")
    rows = archive.read_table("guidance").drop_duplicates(KEY_COLUMNS["guidance"], keep="last")
    # A table that the user passed from Python has no stored path, and has other columns.
    if set(rows["variable"]) - {"tmax", "tmin"} != set(GUIDANCE_VARIABLES):
        return
    rows = rows.drop(columns="received")
    is_former_cloud_cover = (rows["variable"] == "cloud_cover") & (
        rows["issue_time"] < get_first_run_time("cloud_cover", now)
    )
    revisions = [rows[is_former_cloud_cover].assign(value=np.nan)]
    if config.origin.step_duration < DAY:
        revisions += _shift_issue_times(rows[~is_former_cloud_cover], config.origin.step_duration)
    archive.insert_revisions(
        "guidance", pd.concat(revisions).drop_duplicates(KEY_COLUMNS["guidance"], keep="last"), now
    )


def _shift_issue_times(rows: pd.DataFrame, step: pd.Timedelta) -> list[pd.DataFrame]:
    """Return retractions of the rows that were issued too early, then their corrected copies.

    All leads of a previous-run issue are whole days minus the availability offset. A current
    forecast has every lead, and its issue time is the time of fetching, which is correct.
    """
    former_offset = FORMER_AVAILABILITY_OFFSET.ceil(step)
    has_former_lead = (rows["time"] - rows["issue_time"] + former_offset) % DAY == pd.Timedelta(0)
    is_early = has_former_lead.groupby(rows["issue_time"]).transform("all")
    early = rows[is_early]
    shift = compute_availability_offset(step) - former_offset
    shifted = early.assign(issue_time=early["issue_time"] + shift)
    # A current forecast keeps its values, and stays the newest issue.
    has_collision = shifted["issue_time"].isin(rows["issue_time"][~is_early])
    is_available = shifted["issue_time"] <= rows["issue_time"].max()
    return [early.assign(value=np.nan), shifted[is_available & ~has_collision]]
