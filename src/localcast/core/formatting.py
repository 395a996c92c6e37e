"""Text formatting of timestamps, durations, counts and lists."""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from localcast.core.variables import DAY, get_variable

ANY_LEAD_LABEL = "any"
"""The lead label of an event that occurs at least once over all of its steps."""


def format_timestamp(time: datetime, step: timedelta) -> str:
    """Return the date of `time`, with the UTC time of day if `step` is shorter than a day."""
    return f"{time:%Y-%m-%d}" if step >= DAY else f"{time:%Y-%m-%d %H:%M} UTC"


def format_count(count: int, noun: str) -> str:
    """Return `count` and the singular or regular plural of `noun`, as in "1,200 days"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(timespan: timedelta) -> str:
    """Return a duration in years, months or days if it is at least two of that unit.

    A shorter duration is "1 day", a whole number of hours, or a number of minutes.
    """
    for name, unit in (("year", 365.25 * DAY), ("month", 30.44 * DAY), ("day", DAY)):
        if timespan >= 2 * unit:
            return format_count(int(timespan / unit), name)
    if timespan == DAY:
        return "1 day"
    minutes = round(timespan / timedelta(minutes=1))
    return format_count(minutes, "minute") if minutes % 60 else format_count(minutes // 60, "hour")


def format_lead_time(lead: int, step: timedelta) -> str:
    """Return a lead time of `lead` steps as "day 3" or "hour 12"."""
    return f"day {lead}" if step == DAY else f"hour {lead * step / timedelta(hours=1):.4g}"


def parse_lead_labels(labels: Iterable[str]) -> list[int | str]:
    """Convert single-lead labels to integers. Lead windows such as "1 to 3" or "any" stay text."""
    return [int(label) if label.isdigit() else str(label) for label in labels]


def format_rnn_type(rnn_type: str) -> str:
    """Return the display name of an RNN type, as in "GRU" or "ReLU LSTM"."""
    return rnn_type.upper().replace("RELU-", "ReLU ")


def format_list(names: Sequence[str], max_items: int = 5) -> str:
    """Return `names` as "a, b and c", or as "a, b and 7 more" if there are over `max_items`."""
    items = list(names)
    if len(items) > max_items:
        items[max_items - 1 :] = [f"{len(names) - max_items + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def summarize_names(names: Sequence[str], noun: str, max_items: int = 2) -> str:
    """Return `names` as a list, or their count with `noun` if there are over `max_items`."""
    return format_list(names) if len(names) <= max_items else format_count(len(names), noun)


def format_numbered_list(
    labels: Sequence[str], excluded_number: int | None = None, max_items: int = 5
) -> str:
    """Return `labels` as "1. a; 2. b; and 3 others", omitting the item `excluded_number`."""
    items = [
        f"{number}. {label}" for number, label in enumerate(labels, 1) if number != excluded_number
    ]
    if len(items) > max_items:
        items[max_items:] = [f"and {format_count(len(items) - max_items, 'other')}"]
    return "; ".join(items)


def group_sites_by_variables(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Group (site, variable) pairs by the set of variables that each site has.

    Returns the formatted list of sites and the formatted list of variable labels of each group.
    """
    labels_by_site: dict[str, list[str]] = {}
    for site, name in pairs:
        labels_by_site.setdefault(site, []).append(get_variable(name).label.lower())
    sites_by_labels: dict[str, list[str]] = {}
    for site, labels in labels_by_site.items():
        sites_by_labels.setdefault(format_list(labels), []).append(site)
    return [(format_list(sites), label_text) for label_text, sites in sites_by_labels.items()]


def replace_control_characters(text: str) -> str:
    """Replace control characters with spaces, so that input cannot inject terminal escape codes."""
    return "".join(" " if unicodedata.category(char) == "Cc" else char for char in text)
