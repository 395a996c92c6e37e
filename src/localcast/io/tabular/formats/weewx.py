"""Tables exported from a WeeWX database, whose `usUnits` column names each row's unit system."""

from dataclasses import replace

from localcast.io.tabular.datetime_parser import to_normalized_text
from localcast.io.tabular.raw_table import RawTable

_UNIT_SYSTEMS = {
    "1": "Temperature (F), Rain (in), Wind (mph), Pressure (inHg)",
    "16": "Temperature (C), Rain (cm), Wind (km/h), Pressure (mbar)",
    "17": "Temperature (C), Rain (mm), Wind (m/s), Pressure (mbar)",
}


def split_unit_systems(raw_table: RawTable) -> list[RawTable]:
    """Return one table per unit system, with its units appended to the preamble."""
    header = [name.lower() for name in raw_table.header]
    if "usunits" not in header:
        return [raw_table]
    groups = raw_table.raw_values.groupby(
        to_normalized_text(raw_table.raw_values[header.index("usunits")]), sort=False
    )
    return [
        replace(raw_table, raw_values=rows, preamble=f"{raw_table.preamble}\n{_UNIT_SYSTEMS[code]}")
        for code, rows in groups
        if code in _UNIT_SYSTEMS
    ] or [raw_table]
