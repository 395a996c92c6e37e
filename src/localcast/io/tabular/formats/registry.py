"""The registry of data providers' file formats.

Headers match regardless of case, spacing and units in brackets. A column that a format does not
list is matched by its header, as in a generic table.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from localcast.io.era5_variables import ERA5_VARIABLES
from localcast.io.tabular.formats.file_format import ColumnSpec, FileFormat, make_match_key


def _make_specs(unit: str | None, *missing_codes: float, **variables: str) -> dict[str, ColumnSpec]:
    """Return specs that share `unit` and `missing_codes`, from `header=variable` arguments."""
    return {name: ColumnSpec(variable, unit, missing_codes) for name, variable in variables.items()}


GENERIC_FORMAT = FileFormat("a table", schema_key="a table", infers_accumulation=True)
CANONICAL_FORMAT = FileFormat("a clean table", schema_key="a clean table", infers_accumulation=True)
"""The format that localcast writes: `site`, `time` and canonical variable names."""
DATA_KIND_COLUMN = "data_kind"
"""The column of a canonical table that distinguishes observations from reanalysis."""
# The attributes are "measurement,quality,source", and any quality flag means a failed check.
_GHCN_REJECT_PATTERN = r"^[^,]*,[A-Z]"
_OBSERVATION_TIME_SPECS = {"tobs": ColumnSpec(None)}  # Instantaneous, and not the daily mean.
GHCN_DAILY = FileFormat(
    "GHCN-Daily",
    schema_key="GHCN-Daily",
    columns=_make_specs("0.1 degC", tmax="tmax", tmin="tmin", tavg="temp", adpt="dewpoint")
    | _make_specs("0.1 hPa", aslp="pressure", astp="station_pressure")
    | _make_specs("0.1 mm", prcp="precip")
    | _make_specs("0.1 m/s", awnd="wind_speed")
    | _make_specs("percent", rhav="humidity")
    | _OBSERVATION_TIME_SPECS,
    flag_suffix="_attributes",
    reject_pattern=_GHCN_REJECT_PATTERN,
)

PERIOD_HOURS_COLUMN, REJECTED_FLAG = "precipitation period (hours)", "rejected"
"""The header and the flag that the readers in this package write."""
ISD = FileFormat(
    "NOAA ISD",
    schema_key="NOAA ISD",
    columns=_make_specs("0.1 degC", temperature="temp", dew_point_temperature="dewpoint")
    | _make_specs(
        "0.1 hPa", sea_level_pressure="pressure", station_level_pressure="station_pressure"
    )
    | _make_specs("0.1 m/s", wind_speed="wind_speed")
    | _make_specs("deg", wind_direction="wind_direction")
    | _make_specs("0.1 mm", precipitation="precip"),
    flag_suffix="_flag",
    reject_pattern=REJECTED_FLAG,
    time_reference="utc",
    accumulation="metar",
)
GHCNH = replace(
    ISD,
    name="NOAA GHCNh",
    schema_key="NOAA GHCNh",
    columns=_make_specs("degC", temperature="temp", dew_point_temperature="dewpoint")
    | _make_specs("hPa", sea_level_pressure="pressure", station_level_pressure="station_pressure")
    | _make_specs("m/s", wind_speed="wind_speed")
    | _make_specs("deg", wind_direction="wind_direction")
    | _make_specs("percent", relative_humidity="humidity")
    | _make_specs("mm", precipitation="precip"),
)
DSSAT = FileFormat(
    "DSSAT",
    schema_key="DSSAT",
    columns=_make_specs("degC", tmax="tmax", tmin="tmin", dewp="dewpoint", tdew="dewpoint")
    | _make_specs("mm", rain="precip")
    | _make_specs("percent", rhum="humidity")
    | _make_specs("km/day", wind="wind_speed"),
    missing_codes=(-99,),
)
EPW = FileFormat(
    "EnergyPlus weather",
    schema_key="EnergyPlus weather",
    columns=_make_specs("degC", 99.9, dry_bulb="temp", dew_point="dewpoint")
    | _make_specs("percent", relative_humidity="humidity")
    | _make_specs("Pa", station_pressure="station_pressure")
    | _make_specs("deg", wind_direction="wind_direction")
    | _make_specs("m/s", wind_speed="wind_speed")
    | _make_specs("0.1 dimensionless", 99, total_sky_cover="cloud_cover")
    | _make_specs("mm", liquid_precipitation="precip"),
)

FILE_FORMATS = (
    FileFormat(
        "Iowa Environmental Mesonet",
        ("valid tmpf", "valid tmpc", "valid p01i", "valid p01m", "tmpf p01i"),
        _make_specs("degF", tmpf="temp", dwpf="dewpoint")
        | _make_specs("degC", tmpc="temp", dwpc="dewpoint")
        | {"p01i": ColumnSpec("precip", "inch", trace_code=0.0001)}
        | {"p01m": ColumnSpec("precip", "mm", trace_code=0.0001)}
        | _make_specs("percent", relh="humidity")
        | _make_specs("hPa", mslp="pressure")
        | _make_specs("knot", sknt="wind_speed")
        | _make_specs("mph", sped="wind_speed")
        | _make_specs("deg", drct="wind_direction"),
        schema_key="Iowa Environmental Mesonet",
        accumulation="metar",
        ungauged_site_pattern=r"[A-JL-Z][A-Z]{3}",
    ),
    FileFormat(
        "Met Éireann",
        ("date ind maxtp", "date ind rain", "maxtp mintp", "rain temp wetb rhum"),
        _make_specs("degC", maxtp="tmax", mintp="tmin", maxt="tmax", mint="tmin")
        | _make_specs("degC", temp="temp", dewpt="dewpoint")
        | _make_specs("mm", rain="precip")
        | _make_specs("percent", rhum="humidity")
        | _make_specs("hPa", msl="pressure", cbl="station_pressure")
        | _make_specs("knot", wdsp="wind_speed")
        | _make_specs("deg", wddir="wind_direction")
        | _make_specs("okta", 9, clamt="cloud_cover"),
        schema_key="Met Éireann",
        time_reference="utc",
    ),
    FileFormat(
        "Japan Meteorological Agency",
        ("jma",),
        schema_key="Japan Meteorological Agency",
        flag_suffix="_品質情報",
        # 8 is normal and 5 nearly complete. 4 lacks data, 2 is suspect, 1 and 0 are missing.
        reject_pattern=r"^[0124](?:\.0)?$|[]#]",
        dry_marker="--",
    ),
    FileFormat(
        "NOAA GSOD",
        ("temp frshtt", "stn wban temp", "stn yearmoda"),
        _make_specs("degF", 9999.9, temp="temp", max="tmax", min="tmin", dewp="dewpoint")
        | _make_specs("hPa", 9999.9, slp="pressure")
        | _make_specs("knot", 999.9, wdsp="wind_speed")
        | {
            "stp": ColumnSpec(
                "station_pressure", "hPa", (999.9, 9999.9), omits_thousands_digit=True
            ),
            # H: zero reported though rain was seen. I: nothing reported.
            "prcp": ColumnSpec("precip", "inch", (99.99,), reject_pattern="[HI]"),
        },
        schema_key="NOAA GSOD",
        missing_codes=(999.9, 9999.9),
        flag_suffix="_attributes",
        site_columns=("stn", "wban"),
    ),
    FileFormat(
        "NOAA Local Climatological Data",
        ("hourlydrybulbtemperature", "hourlyprecipitation"),
        _make_specs(
            None,
            hourlydrybulbtemperature="temp",
            hourlydewpointtemperature="dewpoint",
            hourlyprecipitation="precip",
            hourlysealevelpressure="pressure",
            hourlystationpressure="station_pressure",
            hourlywindspeed="wind_speed",
        ),
        schema_key="NOAA Local Climatological Data",
        reject_pattern="s",
        # Special reports repeat the hour's rain so far, and summaries cover a day or a month.
        row_filter=("report_type", "FM-15|SAO$|SY-MT|SY-SA|AUTO"),
        time_reference="standard",
        supports_customary_units=True,
        accumulation="metar",
    ),
    FileFormat(
        "NOAA Climate Data Online",
        tuple(f"station date {element}" for element in ("prcp", "tmax", "tmin", "tavg")),
        _make_specs(None, tmax="tmax", tmin="tmin", tavg="temp", prcp="precip", awnd="wind_speed")
        | _OBSERVATION_TIME_SPECS,
        schema_key="NOAA Climate Data Online",
        station_pattern=r"\b[A-Z]{2}(?=[\w-]{0,8}\d)[\w-]{9}(?![\w-])",
        flag_suffix="_attributes",
        reject_pattern=_GHCN_REJECT_PATTERN,
        supports_customary_units=True,
        supports_tenths=True,
    ),
    FileFormat(
        "ERA5",
        ("valid_time t2m", "valid_time tp"),
        {
            name: ColumnSpec(ERA5_VARIABLES[name].variable, ERA5_VARIABLES[name].unit)
            for name in ("t2m", "d2m", "skt", "msl", "sp", "tp")
        },
        schema_key="ERA5",
        time_reference="utc",
        is_reanalysis=True,
        # ERA5-Land has the same columns, with totals since 00 UTC.
        accumulation="1h",
        infers_accumulation=True,
    ),
    FileFormat(
        "NASA POWER",
        ("prectotcorr", "rh2m", "t2m_max", "t2m_min", "year doy t2m", "year mo dy t2m"),
        _make_specs("degC", t2m="temp", t2m_max="tmax", t2m_min="tmin", t2mdew="dewpoint")
        | _make_specs("degC", ts="skin_temp")
        | _make_specs("mm", prectotcorr="precip", prectot="precip")
        | _make_specs("percent", rh2m="humidity", cloud_amt="cloud_cover")
        | _make_specs("m/s", ws10m="wind_speed", ws2m="wind_speed")
        | _make_specs("deg", wd10m="wind_direction", wd2m="wind_direction")
        | _make_specs("kPa", ps="station_pressure", slp="pressure"),
        schema_key="NASA POWER",
        time_reference="solar",
        is_reanalysis=True,
    ),
    FileFormat("Open-Meteo", ("utc_offset_seconds",), schema_key="Open-Meteo", is_reanalysis=True),
    FileFormat(
        "Meteostat",
        ("prcp wspd wpgt", "prcp wspd pres", "temp_source", "tmax_source"),
        _make_specs("km/hour", wspd="wind_speed") | _make_specs("okta", cldc="cloud_cover"),
        schema_key="Meteostat",
        flag_suffix="_source",
        # Meteostat fills gaps with forecasts and reanalysis, which are not observations.
        reject_pattern="mosmix|forecast|model|era5",
        time_reference="utc",
    ),
    FileFormat(
        "DWD",
        ("mess_datum",),
        _make_specs("degC", txk="tmax", tnk="tmin", tmk="temp", tt_tu="temp", tt_10="temp")
        | _make_specs("mm", rsk="precip", rs="precip", r1="precip", rws_10="precip")
        | _make_specs("percent", upm="humidity", rf_tu="humidity", rf_10="humidity")
        | _make_specs("hPa", p="pressure", pm="station_pressure", p0="station_pressure")
        | _make_specs("m/s", fm="wind_speed", f="wind_speed")
        | _make_specs("deg", 990, d="wind_direction")
        | _make_specs("okta", -1, nm="cloud_cover", v_n="cloud_cover"),
        schema_key="DWD",
        time_reference="utc",
    ),
    FileFormat(
        "KNMI",
        ("stn yyyymmdd",),
        _make_specs("0.1 degC", tx="tmax", tn="tmin", tg="temp", t="temp", td="dewpoint")
        | {column: ColumnSpec("precip", "0.1 mm", trace_code=-1) for column in ("rh", "rd")}
        | _make_specs("0.1 hPa", pg="pressure", p="pressure")
        | _make_specs("0.1 m/s", fg="wind_speed", fh="wind_speed")
        | _make_specs("deg", 0, 990, ddvec="wind_direction", dd="wind_direction")
        | _make_specs("percent", ug="humidity", u="humidity")
        | _make_specs("okta", 9, ng="cloud_cover", n="cloud_cover")
        | {"ff": ColumnSpec(None)},
        schema_key="KNMI",
        time_reference="utc",
    ),
    FileFormat(
        "ECA&D",
        ("souid date",),
        _make_specs("0.1 degC", tx="tmax", tn="tmin", tg="temp")
        | _make_specs("0.1 mm", rr="precip"),
        schema_key="ECA&D",
        site_columns=("staid",),
    ),
    FileFormat(
        "Environment Canada",
        ("climate_id", "total_precip_flag"),
        _make_specs("10 deg", wind_dir="wind_direction") | {"total_rain": ColumnSpec(None)},
        schema_key="Environment Canada",
        flag_suffix="_flag",
        # Missing; accumulated over several days; amount uncertain; sign uncertain.
        reject_pattern="^[MAFCLNY]$",
        time_reference="standard",
    ),
    FileFormat(
        "Weather Underground reports",
        ("tempm",),
        _make_specs("degC", tempm="temp", dewptm="dewpoint")
        | _make_specs("mm", precipm="precip")
        | _make_specs("hPa", pressurem="pressure")
        | _make_specs("km/hour", wspdm="wind_speed")
        | _make_specs("deg", wdird="wind_direction")
        | _make_specs("percent", hum="humidity")
        | {"rain": ColumnSpec(None)},
        schema_key="Weather Underground reports",
        accumulation="metar",
    ),
    FileFormat(
        "Weather Underground daily means",
        ("meantemp wind_speed meanpressure",),
        _make_specs("km/hour", wind_speed="wind_speed"),
        schema_key="Weather Underground daily means",
    ),
)


def detect_file_format(names: Iterable[str], station_sample: str) -> FileFormat:
    """Return the first format with a signature among `names`, the headers and metadata keys.

    `station_sample` holds the first values of the table's "station" column.
    """
    present_keys = set(map(make_match_key, names))
    for file_format in FILE_FORMATS:
        signatures = (map(make_match_key, text.split()) for text in file_format.signatures)
        has_signature = any(map(present_keys.issuperset, signatures))
        if has_signature and re.search(file_format.station_pattern, station_sample):
            return file_format
    return GENERIC_FORMAT
