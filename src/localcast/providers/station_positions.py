"""Corrects the coordinates that have lost their minus sign in GHCN-Daily's station list."""

import numpy as np
import pandas as pd

from localcast.core.array_utils import FloatArray
from localcast.core.geo import compute_distances_km

Position = tuple[float, float]

WESTERN_STATION_IDS = frozenset(
    """
    AGE00135039 AGE00147714 AGE00147717 FR000007510 FRE00104044 FRE00104957 FRE00106203 SP000007038
    SP000008416 SPE00101035 SPE00101043 SPE00119999 SPE00120008 SPE00120161 SPE00120341 SPE00120584
    UK000003377 UKE00100808 UKE00105894 UKE00105900 UKE00105915 UKE00105919 UKE00105926 UKE00105927
    UKE00107650 UKE00156848 UKE00156864 UKE00156884 UKE00156888 UKW00015014 UKW00015015 UKW00015018
    UKW00015033 UKW00015034 UKW00015035 UKW00015041 UV000005503 UVM00065505
    """.split()  # noqa: SIM905
)
"""West of Greenwich, but listed east of it. The wetterdienst project identified these stations
(https://github.com/earthobservations/wetterdienst)."""
SAME_SITE_KM = 5
SAME_REGION_KM = 200
OUTLIER_KM = 1000


def list_mirrored_positions(lat: float, lon: float) -> list[Position]:
    """Return the positions that a lost minus sign would turn into (`lat`, `lon`)."""
    candidates = [(lon > 0, (lat, -lon)), (lat > 0, (-lat, lon))]
    return [position for is_possible, position in candidates if is_possible]


def resolve_station_position(stations: pd.DataFrame, station_id: str) -> Position:
    """Return the position of `station_id`, with a lost sign restored.

    A sign is lost if the station is in `WESTERN_STATION_IDS`, if its country has a station of the
    same name at the mirrored position, or if only the mirrored position is near that country's
    other stations. `stations` has `name`, `lat` and `lon`, indexed by id.
    """
    name, lat, lon = stations.loc[station_id, ["name", "lat", "lon"]]
    listed_position = float(lat), float(lon)
    if station_id in WESTERN_STATION_IDS:
        return listed_position[0], -abs(listed_position[1])
    country_stations = select_country_stations(stations, station_id)
    listed_km = compute_station_distances_km(country_stations, listed_position)
    has_same_name = country_stations["name"].str[:5].to_numpy() == name[:5]
    for mirrored in list_mirrored_positions(*listed_position):
        mirrored_km = compute_station_distances_km(country_stations, mirrored)
        is_duplicate = has_same_name & (mirrored_km < SAME_SITE_KM) & (listed_km > 2 * SAME_SITE_KM)
        is_outlier = (listed_km > OUTLIER_KM).all() and (mirrored_km < SAME_REGION_KM).any()
        if is_duplicate.any() or is_outlier:
            return mirrored
    return listed_position


def select_country_stations(stations: pd.DataFrame, station_id: str) -> pd.DataFrame:
    """Return the other stations whose id has the country code of `station_id`."""
    return stations[stations.index.str.startswith(station_id[:2])].drop(station_id)


def compute_station_distances_km(stations: pd.DataFrame, position: Position) -> FloatArray:
    """Return the great-circle distance from `position` to each row of `stations`."""
    return compute_distances_km(np.array([position]), stations[["lat", "lon"]].to_numpy())[0]


def find_nearest_stations(stations: pd.DataFrame, position: Position, count: int) -> pd.Series:
    """Return the distances in km to the `count` nearest stations by corrected position, by id."""
    lat, lon = position
    # A station with a lost sign is listed near a mirror image of `position`.
    search_positions = {position, (lat, abs(lon)), (abs(lat), lon)}
    indices = [
        np.argsort(compute_station_distances_km(stations, center))[: 2 * count]
        for center in search_positions
    ]
    candidate_ids = stations.index[np.unique(indices)]
    corrected = [resolve_station_position(stations, station_id) for station_id in candidate_ids]
    distances = compute_station_distances_km(
        pd.DataFrame(corrected, columns=["lat", "lon"]), position
    )
    return pd.Series(distances, candidate_ids).nsmallest(count)
