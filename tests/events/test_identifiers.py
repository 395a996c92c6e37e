"""Event identifiers depend only on what an event computes. Archives store the pinned values."""

import pandas as pd
import pytest

from localcast.events.identifiers import compute_event_identifiers, serialize_event
from localcast.features.task import ForecastTask
from localcast.inference.event_selection import EventRequest


def parse_event(text, targets=("tmax", "tmin", "precip"), step="1D", horizon=2):
    task = ForecastTask(targets, (), pd.Timedelta(step), horizon)
    return EventRequest(text).resolve_for_task(task)[0]


def compute_identifiers(text, **task_options):
    return compute_event_identifiers(parse_event(text, **task_options))


@pytest.mark.parametrize(
    ("text", "label", "canonical_form", "identifier"),
    [
        ("frost", "1", '(< (at (value "tmin") 1) 0)', "v1:1a5ab1b5f3c8029c"),
        (
            "heavy rain",
            "any",
            '(or (>= (at (value "precip") 1) 64.5) (>= (at (value "precip") 2) 64.5))',
            "v1:2ed73cd9e425f19f",
        ),
        ("dry spell", "1 to 2", '(< (max (value "precip") 1 2) 1)', "v1:b25efd1a7273b4d3"),
        (
            "anomaly(tmax) > 9 F and highest_normal(tmax) < 32",
            "2",
            '(and (< (highest_normal "tmax") 32) (> (at (anomaly "tmax") 2) 5))',
            "v1:b3aa4e95c65f2ee0",
        ),
    ],
)
def test_canonical_form_and_identifier_are_pinned(text, label, canonical_form, identifier):
    assert serialize_event(parse_event(text))[label] == canonical_form
    assert compute_identifiers(text)[label] == identifier


@pytest.mark.parametrize(
    ("text", "equivalent_text"),
    [
        ("frost", "32 °F > low"),
        ("tmin < 0", "tmin < -0.0"),
        ("rain >= 1 in", "precip >= 25.4"),
        ("1 <= precip < 5", "precip < 5 and precip >= 1"),
        ("(frost and tmax > 1) and rain > 2", "rain > 2 and (tmax > 1 and frost)"),
        ("sum(precip[1]) > 1", "precip[1] > 1"),
    ],
)
def test_equivalent_expressions_share_identifiers(text, equivalent_text):
    assert compute_identifiers(text) == compute_identifiers(equivalent_text)


def test_different_computations_have_different_identifiers():
    texts = ["tmin < 0", "tmin <= 0", "tmin < 0.1", "tmax < 0", "anomaly(tmin) < 0"]
    texts += ["min(tmin) < 0", "max(tmin) < 0", "frost and rain > 1", "frost or rain > 1"]
    identifiers = [value for text in texts for value in compute_identifiers(text).values()]
    assert len(set(identifiers)) == len(identifiers)


def test_horizon_changes_only_windows_that_depend_on_it():
    short, long = (compute_identifiers("frost", horizon=horizon) for horizon in (2, 3))
    assert {label for label in short if short[label] == long[label]} == {"1", "2"}
    text = "frost and sum(precip) > 5"
    assert compute_identifiers(text)["1"] != compute_identifiers(text, horizon=3)["1"]


def test_snow_identifier_depends_on_temperature_target():
    with_mean = compute_identifiers("snow", targets=("temp", "tmax", "precip"))
    assert with_mean["1"] != compute_identifiers("snow")["1"]
