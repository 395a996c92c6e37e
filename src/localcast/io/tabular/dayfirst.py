"""Day-first detection: whether 03/04/2024 is in April or in March, judged from a whole column."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from localcast.core.array_utils import DatetimeArray
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.data.frequency import make_coarse_frequency_error


@dataclass(frozen=True)
class DateFormatHints:
    """Prior information about the format of a date column."""

    day_first: bool | None = None
    """The user's `day_first` option."""
    default_day_first: bool | None = None
    """Whether other files have the day first. It decides only a column that is valid both ways."""
    is_ordinal: bool = False
    """True if the header says that the numbers are a year and a day of that year."""


class AmbiguousDateOrderError(InputError):
    """A column is valid both with the day first and with the month first."""


def count_consecutive_days(days: DatetimeArray) -> int:
    """Return the number of distinct dates that are one day after another."""
    return int((np.diff(np.unique(days[~np.isnat(days)])) == np.timedelta64(1, "D")).sum())


def infer_first_component(
    candidates: dict[str, DatetimeArray],
    date_text: NDArray[np.str_],
    is_sub_daily: bool,
    hints: DateFormatHints,
    source_label: str,
) -> str:
    """Return "day", "month" or "year": the first component of the dates in `date_text`.

    `candidates` has the parsed dates under each of these three orders, with NaT where invalid.
    """
    scores = {first: count_consecutive_days(days) for first, days in candidates.items()}
    if hints.day_first is None and scores["year"] > max(scores["day"], scores["month"]):
        return "year"
    fits_day, fits_month = ~np.isnat(candidates["day"]), ~np.isnat(candidates["month"])
    exclusive = {
        "day": date_text[fits_day & ~fits_month],
        "month": date_text[fits_month & ~fits_day],
    }
    majority, minority = sorted(exclusive, key=lambda first: -len(exclusive[first]))
    if len(exclusive[minority]) > min(2, len(exclusive[majority]) // 10):
        raise InputError(
            f"{source_label} has dates with the day first ({exclusive['day'][0]}) and with the "
            f"month first ({exclusive['month'][0]}). Write them all one way, best as 2024-01-31."
        )
    requested = {True: "day", False: "month", None: None}[hints.day_first]
    if len(exclusive[majority]):
        if requested == minority:
            raise InputError(
                f"{source_label} has the date {exclusive[majority][0]}, which cannot have the "
                f"{requested} first. Use ",
                Option("day_first", majority == "day"),
                ".",
            )
        return majority
    if requested:
        return requested
    if np.array_equal(candidates["day"], candidates["month"], equal_nan=True):
        return "month" if hints.default_day_first is False else "day"
    if is_sub_daily and scores["day"] != scores["month"]:
        return "day" if scores["day"] > scores["month"] else "month"
    if len(date_text) > 12:
        for first in ("day", "month"):
            if (candidates[first].astype("M8[M]") == candidates[first]).all():
                raise make_coarse_frequency_error(source_label)
    if hints.default_day_first is not None:
        return "day" if hints.default_day_first else "month"
    example = date_text[candidates["day"] != candidates["month"]][0]
    raise AmbiguousDateOrderError(
        f"The dates in {source_label} could have the day or the month first, as in {example}. "
        "Say which with ",
        Option("day_first", True),
        " or ",
        Option("day_first", False),
        ".",
    )
