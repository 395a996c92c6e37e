"""Codes for the rule that determined the unit of a column."""

from enum import StrEnum


class UnitBasis(StrEnum):
    """The rule that determined a unit."""

    USER_OPTION = "user_option"
    INFERRED_SCHEMA = "inferred_schema"
    FILE_ATTRIBUTE = "file_attribute"
    HEADER = "header"
    VALUE_SUFFIX = "value_suffix"
    PREAMBLE = "preamble"
    FOOTER = "footer"
    ERA5_DEFAULT = "era5_default"
    CLEAN_TABLE = "clean_table"
    METRIC_DEFAULT = "metric_default"
    CUSTOM_COLUMN = "custom_column"
    NO_VALUES = "no_values"
    OTHER_TEMPERATURE_COLUMN = "other_temperature_column"
    FAHRENHEIT_SYSTEM = "fahrenheit_system"
    TENTHS_SYSTEM = "tenths_system"
    KELVIN_RANGE = "kelvin_range"
    FAHRENHEIT_RANGE = "fahrenheit_range"
    PRESSURE_RANGE = "pressure_range"
    FRACTION_RANGE = "fraction_range"
    CLOUD_SCALE_RANGE = "cloud_scale_range"
    WIND_SPEED_RANGE = "wind_speed_range"
    GUST_RANGE = "gust_range"
    KNOT_RESOLUTION = "knot_resolution"
    MPH_RESOLUTION = "mph_resolution"
    PROVIDER_TENTHS = "provider_tenths"
    PROVIDER_DECIMAL_CELSIUS = "provider_decimal_celsius"
    PROVIDER_INTEGER_FAHRENHEIT = "provider_integer_fahrenheit"
    PROVIDER_INCH_RESOLUTION = "provider_inch_resolution"


_LABELS: dict[str, str] = {
    UnitBasis.USER_OPTION: "given by the user",
    UnitBasis.INFERRED_SCHEMA: "as in the file that the model learned from",
    UnitBasis.FILE_ATTRIBUTE: "stated in the file",
    UnitBasis.HEADER: "stated in the header",
    UnitBasis.VALUE_SUFFIX: "typed beside the numbers",
    UnitBasis.PREAMBLE: "stated above the table",
    UnitBasis.FOOTER: "stated below the table",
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


def get_unit_basis_label(basis: str) -> str:
    """Return the label of a `UnitBasis`. Any other text is already a label."""
    return _LABELS.get(basis, basis)
