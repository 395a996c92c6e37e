"""The names and units of ERA5's variables, for both grids and tables."""

from typing import NamedTuple

ERA5_PRECIPITATION = "tp"
EASTWARD_WIND = "u10"
NORTHWARD_WIND = "v10"


class Era5Variable(NamedTuple):
    """The meaning of one of ERA5's names."""

    quantity: str
    """A localcast variable, or an input from which one is derived."""
    unit: str

    @property
    def variable(self) -> str:
        """The localcast variable that the quantity provides."""
        return get_quantity_variable(self.quantity)


def get_quantity_variable(quantity: str) -> str:
    """Return the variable that is derived from `quantity`, or `quantity` if it is a variable."""
    if quantity in (EASTWARD_WIND, NORTHWARD_WIND):
        return "wind_speed"
    return "precip" if quantity == ERA5_PRECIPITATION else quantity


ERA5_VARIABLES = {
    name: Era5Variable(quantity, unit)
    for aliases, quantity, unit in (
        ("t2m 2t 2m_temperature", "temp", "K"),
        ("d2m 2d 2m_dewpoint_temperature", "dewpoint", "K"),
        ("skt skin_temperature", "skin_temp", "K"),
        ("sp surface_pressure", "station_pressure", "Pa"),
        ("msl mean_sea_level_pressure", "pressure", "Pa"),
        ("tcc total_cloud_cover", "cloud_cover", "dimensionless"),
        ("tp total_precipitation", ERA5_PRECIPITATION, "m"),
        ("u10 10u 10m_u_component_of_wind", EASTWARD_WIND, "m/s"),
        ("v10 10v 10m_v_component_of_wind", NORTHWARD_WIND, "m/s"),
    )
    for name in aliases.split()
}
"""By NetCDF name, GRIB short name and Climate Data Store request name."""
