"""The date of an observation day, which may end at any local time."""

from datetime import tzinfo

import pandas as pd

from localcast.core.variables import DAY


def compute_observation_date(
    utc_time: pd.Timestamp, timezone: str | tzinfo, day_end_offset: pd.Timedelta
) -> pd.Timestamp:
    """Return midnight of the date of the day that contains the naive `utc_time`.

    A day covers [start, end), and ends `day_end_offset`, in (0, 24] hours, after 00:00 of its date.
    """
    local_time = utc_time.tz_localize("UTC").tz_convert(timezone).tz_localize(None)
    return (local_time - day_end_offset).normalize() + DAY
