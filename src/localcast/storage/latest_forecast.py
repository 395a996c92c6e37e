"""The archive's `latest` state: the last issued forecast, which an idempotent update returns.

The container is a bundle, because NetCDF is ten times as large and as slow for a dataset of a few
kilobytes, and its library is not thread-safe. The dataset is stored under its runtime names, so
renaming one of `STORED_NAMES`, or a value of `EventKind`, needs a new layout and a migration.
"""

from dataclasses import dataclass
from typing import Any

import xarray as xr

from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError, make_version_error
from localcast.storage.archive import ARCHIVE_FILENAME, Archive
from localcast.storage.bundle import pack_bundle, unpack_bundle

STATE_KEY = "latest"
LAYOUT_VERSION = 2
"""Layout 1 has no version entry, other variable names, and sentences in place of diagnostics."""
STORED_NAMES = {
    "variable",
    "site",
    "issue_time",
    "lead",
    "time",
    "quantile_level",
    "lat",
    "lon",
    "is_unseen_site",
    "is_available",
    "mean",
    "quantiles",
    "wet_probability",
    "is_guided",
    "last_observation_time",
    "climatological_mean",
    "climatological_wet_probability",
    "lead_window",
    "event",
    "event_kind",
    "lead_window_label",
    "first_lead",
    "last_lead",
    "event_probability",
    "climatological_event_probability",
}
"""The dimensions and variables that a stored forecast may have."""

_LAYOUT_1_NAMES = {
    "level": "quantile_level",
    "unseen": "is_unseen_site",
    "served": "is_available",
    "guided": "is_guided",
    "last_observation": "last_observation_time",
    "normal": "climatological_mean",
    "usually_wet": "climatological_wet_probability",
    "occasion": "lead_window",
    "kind": "event_kind",
    "label": "lead_window_label",
    "chance": "event_probability",
    "usual": "climatological_event_probability",
}
_LAYOUT_1_EVENT_KINDS = {"asked": "requested", "standard": "standard", "class": "rain_class"}


@dataclass(frozen=True)
class LatestForecast:
    """A forecast, with the options from which its events are parsed again."""

    forecasts: xr.Dataset
    diagnostics: tuple[Diagnostic, ...]
    requested_events: tuple[str, ...]
    rain_classes: Any
    """The JSON value of the option `rain_classes`."""


def write_latest_forecast(archive: Archive, latest: LatestForecast) -> None:
    """Replace the stored forecast with `latest`."""
    if undeclared_names := _list_names(latest.forecasts) - STORED_NAMES:
        raise TypeError(f"STORED_NAMES does not declare {', '.join(sorted(undeclared_names))}.")
    content = {
        "layout_version": LAYOUT_VERSION,
        "forecasts": latest.forecasts,
        "diagnostics": [diagnostic.to_dict() for diagnostic in latest.diagnostics],
        "requested_events": latest.requested_events,
        "rain_classes": latest.rain_classes,
    }
    archive.set_state(STATE_KEY, pack_bundle(content))


def read_latest_forecast(archive: Archive) -> LatestForecast:
    """Return the stored forecast, which every archive with an issued forecast has."""
    subject = f"The latest forecast in {ARCHIVE_FILENAME}"
    try:
        content = unpack_bundle(archive.get_state(STATE_KEY) or b"")
    except ValueError as error:
        raise InputError(
            f"{subject} is damaged ({error}). Restore the archive from a copy, or give newer "
            "observations, from which a new forecast is issued."
        ) from error
    version = content.get("layout_version", 1)
    if version > LAYOUT_VERSION:
        raise make_version_error(subject, version, LAYOUT_VERSION)
    if version == 1:
        content = _migrate_layout_1(content)
    return LatestForecast(
        content["forecasts"],
        tuple(map(Diagnostic.from_dict, content["diagnostics"])),
        tuple(content["requested_events"]),
        content["rain_classes"],
    )


def _migrate_layout_1(content: dict[str, Any]) -> dict[str, Any]:
    old_names = _list_names(content["forecasts"]) & _LAYOUT_1_NAMES.keys()
    forecasts = content["forecasts"].rename({name: _LAYOUT_1_NAMES[name] for name in old_names})
    if "event_kind" in forecasts.coords:
        kinds = [_LAYOUT_1_EVENT_KINDS[kind] for kind in forecasts["event_kind"].to_numpy()]
        forecasts = forecasts.assign_coords(event_kind=("lead_window", kinds))
    diagnostics = [Diagnostic("stored_text", text=note) for note in content["notes"]]
    return {
        "forecasts": forecasts,
        "diagnostics": [diagnostic.to_dict() for diagnostic in diagnostics],
        "requested_events": content["events"],
        "rain_classes": content["rain_classes"],
    }


def _list_names(dataset: xr.Dataset) -> set[str]:
    return set(map(str, [*dataset.dims, *dataset.variables]))
