import pytest
from mock_services import STATION

from localcast.api.fetching import fetch
from localcast.core.errors import InputError
from localcast.providers.geocoding import parse_search_response

START = "2025-03-01"


def test_geocoder_selects_the_first_match_and_lists_the_others():
    fetched = fetch("srinagar", start=START)
    spec = fetched.origin
    assert (spec.site, spec.lat, spec.timezone) == ("Srinagar", 34.08565, "Asia/Kolkata")
    assert "Place: Srinagar, Jammu and Kashmir, India (34.09N 74.81E, 1,589 m)" in repr(fetched)
    assert "2. Srinagar, Pauri Garhwal, Uttarakhand, India" in repr(fetched)


@pytest.mark.parametrize(
    ("query", "match", "lat"),
    [
        ("Srinagar", 2, 30.22243),
        ("Srinagar, bangladesh", None, 23.53),
        ("Srinagar, Uttarakhand, IN", None, 30.22243),
        ("Srinagar, Pauri Garhwal", None, 30.22243),
        ("Chicago, USA", None, 41.85003),
        ("Chicago, IL", None, 41.85003),
        ("Chicago, IL, USA", None, 41.85003),
        ("Ontario, CA", None, 34.06),
    ],
)
def test_match_is_selected_by_number_or_region(query, match, lat):
    assert fetch(query, match=match, start=START).origin.lat == lat


@pytest.mark.parametrize("query", ["-33.9,151.2", "-33.9, 151.2", "33.9°S 151.2°E", (-33.9, 151.2)])
def test_coordinates_get_a_timezone_without_a_search(services, query):
    spec = fetch(query, start=START).origin
    assert (spec.site, spec.lat, spec.lon) == ("33.90S 151.20E", -33.9, 151.2)
    assert (spec.timezone, spec.elevation) == ("Australia/Sydney", 58)
    assert not services.get_queries("geocoding")


def test_station_id_gives_the_position_for_reanalysis(services):
    spec = fetch("in008010200", source="Open Meteo", start=START).origin
    assert (spec.source, spec.lat, spec.elevation) == ("open-meteo", 34.083, 1589)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        ("Atlantis", {}, 'No place is named "Atlantis"'),
        ("Srinagar, Peru", {}, "3. Srinagar, Dhaka"),
        ("Chicago, IL, India", {}, 'No "Chicago" is in IL, India'),
        ("Srinagar", {"position": "95,0"}, "position='95,0' is not a latitude"),
        ("34,75", {"position": "34,76"}, "Omit `position`"),
        ("Srinagar", {"match": 4}, "`match` is 4"),
        ("151.2,-33.9", {}, "not a name, a GHCN station id, or a latitude"),
        ("", {}, "not a name"),
        ("USW00099999", {}, "no station USW00099999"),
        ("Chicago", {"source": "noaa"}, rf"are {STATION} \(CHICAGO MIDWAY AP, 11 km\)"),
        ("Chicago", {"source": "bbc"}, "open-meteo, nasa-power, noaa"),
        ("Chicago", {"step": "10min"}, "`step` must be a whole number of hours"),
        (STATION, {"step": "1h"}, "only daily values"),
        ("Chicago", {"timezone": "Mars"}, "not a time zone"),
        ("Chicago", {"start": "01/02/2020"}, "start`? must be a date"),
        ("Chicago", {"start": "2020-02-30"}, "start`? must be a date"),
        ("Chicago", {"start": "2021", "end": "2020"}, "`start` before `end`"),
        ("Chicago", {"end": "1930"}, "between 1940-01-01 and today"),
        ("Chicago", {"guidance_start": "2025"}, "guidance.start"),
    ],
)
def test_invalid_input_is_rejected_before_any_download(services, query, options, message):
    with pytest.raises(InputError, match=message):
        fetch(query, **options)
    assert not services.get_queries("archive")


def test_recorded_search_responses_with_omitted_fields_are_parsed(shared_directory):
    directory = shared_directory / "data/responses"
    assert parse_search_response((directory / "open_meteo_geocoding_empty.json").read_bytes()) == []
    results = parse_search_response((directory / "open_meteo_geocoding_sparse.json").read_bytes())
    assert [str(location) for location, _ in results[::2]] == [
        "Antarctica (78.16S 16.41E, 3,199 m)",
        "Atlantic Point, Knox, Maine, United States (44.10N 69.10W)",
    ]
