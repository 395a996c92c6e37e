"""Responses with missing values, which the service later restores."""

import re
from unittest import mock

import pandas as pd
import pytest
from mock_services import make_body_fault, make_gap_fault

from localcast.api.fetching import fetch
from localcast.providers import nasa_power, open_meteo
from localcast.providers.fetch_spec import FetchSpec

FETCH_SPEC = FetchSpec("open-meteo", "home", 34.0, 75.0)
MAY = {"start": "2024-05", "end": "2024-05"}
FAULTS = {
    "all variables": ("open-meteo", "archive", make_gap_fault("2024-05-10", "2024-05-20")),
    "one variable": ("open-meteo", "archive", make_gap_fault("2024-05-10", "2024-05-20", "dew")),
    "guidance": ("open-meteo", "previous_runs", make_gap_fault("2024-05-10", "2024-05-20")),
    "nasa-power": (
        "nasa-power",
        "nasa_power",
        make_body_fault(lambda content: re.sub(rb"(2024,13\d),[\d.]+", rb"\1,-999.0", content)),
    ),
}


@pytest.mark.parametrize(
    ("case", "is_already_cached"), [("all variables", False), *((case, True) for case in FAULTS)]
)
def test_gap_is_filled_by_the_next_fetch(services, case, is_already_cached):
    source, service, fault = FAULTS[case]

    def fetch_table():
        fetched = fetch(FetchSpec(source, "home", 34.0, 75.0), guidance=case == "guidance", **MAY)
        return fetched.guidance if case == "guidance" else fetched.to_pandas()

    services.add_fault(service, fault)
    if is_already_cached:
        with (
            mock.patch.object(open_meteo, "_has_no_gaps", return_value=True),
            mock.patch.object(nasa_power, "_has_no_missing_values", return_value=True),
        ):
            incomplete = fetch_table()
    else:
        incomplete = fetch_table()
    services.clear_faults()
    restored = fetch_table()
    assert restored.notna().all(axis=None)
    assert restored.count().sum() > incomplete.count().sum()
    services.requests.clear()
    pd.testing.assert_frame_equal(fetch_table(), restored)
    assert not services.requests


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("2024-05-10T01", "2024-05-20", "10 days of 31, from 2024-05-10 to 2024-05-19"),
        ("2024-04-01", "2024-05-04", "3 days of 31, from 2024-05-01 to 2024-05-03"),
        ("2024-05-21T01", "2024-07-01", "11 days of 31, from 2024-05-21 to 2024-05-31"),
    ],
)
def test_missing_days_are_counted_against_the_requested_period(services, first, last, expected):
    services.add_fault("archive", make_gap_fault(first, last))
    assert f"missing for {expected}" in " ".join(fetch(FETCH_SPEC, **MAY).notes)


def test_missing_guidance_is_counted(services):
    services.add_fault("previous_runs", make_gap_fault("2024-05-10T01", "2024-05-20"))
    notes = " ".join(fetch(FETCH_SPEC, guidance=True, **MAY).notes)
    assert "Guidance is missing for 10 days, from 2024-05-10 to 2024-05-19" in notes


@pytest.mark.parametrize("step", ["1D", "6h"])
def test_normal_delay_is_not_reported_as_a_gap(step):
    assert "missing" not in " ".join(
        fetch("Srinagar", start="2025-02-20", step=step, guidance=True).notes
    )
