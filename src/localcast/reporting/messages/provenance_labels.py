"""English labels for the codes in `Provenance`: column uses and unit bases."""

from collections.abc import Sequence

from localcast.core.unit_basis import UnitBasis
from localcast.data.provenance import ColumnUse

COLUMN_USE_LABELS: dict[ColumnUse, str] = {
    ColumnUse.TIME: "time",
    ColumnUse.SITE: "site",
    ColumnUse.LAT: "lat",
    ColumnUse.LON: "lon",
    ColumnUse.ELEVATION: "elevation",
    ColumnUse.QUALITY_FLAGS: "flags",
    ColumnUse.ACCUMULATION_PERIOD: "period of the rain",
    ColumnUse.DATA_KIND: "kind of data",
    ColumnUse.DISPLAY_TIMEZONE: "zone to show times in",
    ColumnUse.DAY_BOUNDARY: "when days end",
    ColumnUse.IGNORED_BY_OPTION: "ignored as requested",
    ColumnUse.NON_NUMERIC: "not used: no numbers",
    ColumnUse.UNUSED_SITE_CANDIDATE: "not used",
    ColumnUse.UNREAD_GRID_VARIABLE: "not read",
}
_UNIT_BASIS_TEMPLATES: dict[UnitBasis, str] = {
    UnitBasis.USER_OPTION: "given by the user",
    UnitBasis.INFERRED_SCHEMA: "as in the file that the model learned from",
    UnitBasis.FILE_ATTRIBUTE: "stated in the file",
    UnitBasis.HEADER: "stated in the header",
    UnitBasis.VALUE_SUFFIX: "typed beside the numbers",
    UnitBasis.PREAMBLE: "stated above the table",
    UnitBasis.FOOTER: "stated below the table",
    UnitBasis.FILE_FORMAT: "as {names} gives it",
    UnitBasis.CONVERTED_RUNS: "converted where the values are in {names}",
    UnitBasis.ERA5_DEFAULT: "as in ERA5",
    UnitBasis.CLEAN_TABLE: "as in every clean table",
    UnitBasis.METRIC_DEFAULT: "no unit is stated",
    UnitBasis.CUSTOM_COLUMN: "not a known variable",
    UnitBasis.NO_VALUES: "it has no values",
    UnitBasis.OTHER_TEMPERATURE_COLUMN: "like the temperature beside it",
    UnitBasis.FAHRENHEIT_SYSTEM: "it goes with °F",
    UnitBasis.TENTHS_SYSTEM: "it goes with tenths of °C",
    UnitBasis.KELVIN_RANGE: "the values are in the hundreds",
    UnitBasis.FAHRENHEIT_RANGE: "the values are too high for °C",
    UnitBasis.PRESSURE_RANGE: "the values fit no other unit of pressure",
    UnitBasis.FRACTION_RANGE: "no value is above 1",
    UnitBasis.CLOUD_SCALE_RANGE: "no value is above that scale's highest",
    UnitBasis.WIND_SPEED_RANGE: "the values are too high for m/s",
    UnitBasis.GUST_RANGE: "its gusts would be hurricane force in m/s",
    UnitBasis.KNOT_RESOLUTION: "the values are converted from whole knots",
    UnitBasis.MPH_RESOLUTION: "the values are converted from whole mph",
    UnitBasis.PROVIDER_TENTHS: "the provider gives whole tenths in this form",
    UnitBasis.PROVIDER_DECIMAL_CELSIUS: "the provider gives tenths of a degree only in °C",
    UnitBasis.PROVIDER_INTEGER_FAHRENHEIT: "the provider gives whole degrees in °F",
    UnitBasis.PROVIDER_INCH_RESOLUTION: "the provider gives hundredths only in inches",
}


def get_unit_basis_label(basis: UnitBasis, names: Sequence[str] = ()) -> str:
    """Return the label of `basis`. `names` is a `ColumnMapping.unit_basis_names`."""
    return _UNIT_BASIS_TEMPLATES[basis].format(names=" and ".join(names))
