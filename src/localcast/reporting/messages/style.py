"""The spelling of options and times in messages."""

from dataclasses import dataclass

import pandas as pd

from localcast.core.options import Interface, Option


@dataclass(frozen=True)
class MessageStyle:
    """The interface whose option names messages use, and the time zone that they show."""

    interface: Interface = "python"
    timezone: str | None = None
    """The zone of a page that states it once. With None, each time is in UTC and says so."""

    def format_option(self, name: str, value: object = None) -> str:
        """Return the Python keyword argument `name` as the interface spells it."""
        return Option(name, value).format(self.interface)

    def format_time(self, time: pd.Timestamp, step: pd.Timedelta) -> str:
        """Return the date of the naive UTC `time`, with the time of day if `step` is sub-daily."""
        if step >= pd.Timedelta(days=1):
            return f"{time:%Y-%m-%d}"
        if self.timezone is None:
            return f"{time:%Y-%m-%d %H:%M} UTC"
        return f"{self.convert_time(time):%Y-%m-%d %H:%M}"

    def convert_time(self, time: pd.Timestamp) -> pd.Timestamp:
        """Return the naive UTC `time` as a naive time in `timezone`."""
        return time.tz_localize("UTC").tz_convert(self.timezone or "UTC").tz_localize(None)


PYTHON_STYLE = MessageStyle("python")
CLI_STYLE = MessageStyle("cli")
