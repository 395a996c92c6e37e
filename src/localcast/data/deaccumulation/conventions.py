"""Accumulation conventions, and the parser of the `accumulation` option."""

import re
from dataclasses import dataclass
from typing import Literal

from localcast.core.errors import InputError
from localcast.core.options import Option

HOUR_SECONDS, DAY_SECONDS = 3600, 86400


@dataclass(frozen=True)
class Accumulation:
    """What a precipitation value measures.

    - `step`: the amount of one logging interval.
    - `rate`: the mean intensity over one logging interval, in mm/h.
    - `daily`: the total since a daily reset.
    - `running`: the total since any other reset, or since none.
    - `window`: the total of the last `window_seconds`.
    - `metar`: the total since the previous routine hourly report.
    """

    kind: Literal["step", "rate", "daily", "running", "window", "metar"]
    window_seconds: int = 0

    @property
    def is_running(self) -> bool:
        return self.kind in ("daily", "running")

    def __str__(self) -> str:
        """Return the spelling that `parse_accumulation` accepts."""
        if self.kind != "window":
            return self.kind
        hours, seconds = divmod(self.window_seconds, HOUR_SECONDS)
        return f"{self.window_seconds // 60}min" if seconds else f"{hours}h"


STEP, RATE, METAR = Accumulation("step"), Accumulation("rate"), Accumulation("metar")
DAILY, RUNNING = Accumulation("daily"), Accumulation("running")
LAST_HOUR = Accumulation("window", HOUR_SECONDS)

DURATION_PATTERN = re.compile(r"(\d{1,4}) ?(min|h|d)(?:ours?|rs?|utes?|s|ays?)?")
_UNIT_SECONDS = {"min": 60, "h": HOUR_SECONDS, "d": DAY_SECONDS}


def parse_accumulation(text: str) -> Accumulation:
    """Return the convention that a value of the `accumulation` option names."""
    spelling = text.strip().lower()
    for accumulation in (STEP, RATE, DAILY, RUNNING, METAR):
        if spelling == accumulation.kind:
            return accumulation
    if (match := DURATION_PATTERN.fullmatch(spelling)) and int(match[1]):
        return Accumulation("window", int(match[1]) * _UNIT_SECONDS[match[2]])
    raise InputError(
        Option("accumulation"),
        f' is "{text}", expected step, rate, daily, running, metar, or the length of a rolling '
        "window, such as 24h.",
    )
