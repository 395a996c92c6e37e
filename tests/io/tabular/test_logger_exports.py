"""Data logger exports, non-Latin headers, encodings, and ambiguous headers."""

# ruff: noqa: E501, RUF001

import numpy as np
import pandas as pd
import polars
import pytest
from era5 import get_diagnostics, make_era5_grid, read_source

from localcast.core.errors import InputError
from localcast.core.variables import VARIABLES
from localcast.reporting.messages.errors import render_diagnostic_errors
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle

DAVIS_HEADERS = [
    ("", "Date"), ("", "Time"), ("Temp", "Out"), ("Hi", "Temp"), ("Low", "Temp"), ("Out", "Hum"),
    ("Dew", "Pt."), ("Wind", "Speed"), ("Wind", "Dir"), ("Wind", "Run"), ("Hi", "Speed"), ("Hi", "Dir"),
    ("Wind", "Chill"), ("", "Bar"), ("", "Rain"), ("Rain", "Rate"), ("In", "Temp"), ("In", "Hum"),
    ("In", "Dew"), ("Wind", "Tx"),
]  # fmt: skip


@pytest.mark.parametrize("is_aligned", [False, True])
def test_davis_export_merges_two_header_rows(read_dataframe, tmp_path, is_aligned):
    values = "10.7 11.6 10.0 60 4.8 2.8 ESE 9.9 6.0 S 9.1 1012.1 0.20 7.5 21.5 55 14.1 1"
    rows = [*zip(*DAVIS_HEADERS, strict=True)]
    rows += [["14/03/22", f"{hour}:00", *values.split()] for hour in (1, 2, 3)]
    lines = [
        "".join(field.rjust(9) for field in row) if is_aligned else "\t".join(row) for row in rows
    ]
    (tmp_path / "davis.txt").write_text("\n".join(lines) + "\n")
    actual = read_dataframe(tmp_path / "davis.txt").iloc[1]
    assert actual[actual.index.isin(VARIABLES)].to_dict() == {
        "tmax": 11.6, "tmin": 10, "temp": 10.7, "precip": 0.2, "dewpoint": 4.8, "humidity": 60,
        "pressure": 1012.1, "wind_speed": 2.8, "wind_direction": 112.5,
    }  # fmt: skip


WEEWX_SUMMARY = """\
                   MONTHLY CLIMATOLOGICAL SUMMARY for Feb 2021

NAME: Example Farm
ELEV: 1000 feet    LAT: 46-30.00 S    LONG: 095-15.00 W

                   TEMPERATURE (F), RAIN (in), WIND SPEED (knots)

                                         HEAT   COOL         AVG
      MEAN                               DEG    DEG          WIND                   DOM
DAY   TEMP   HIGH   TIME    LOW   TIME   DAYS   DAYS   RAIN  SPEED   HIGH   TIME    DIR
---------------------------------------------------------------------------------------
 01   23.0   32.0  15:10   14.0  06:00   42.0    0.0   0.50   10.0   23.1  14:00    250
 02   24.8   33.8  13:45   15.8  23:50   40.2    0.0   0.00    5.0   20.2  11:00    180
{}---------------------------------------------------------------------------------------
      23.9   33.8     02   14.0     01   82.2    0.0   0.50    7.5   23.1     01    215
"""


@pytest.mark.parametrize("future_days", ["", " 03\n 04\n"])
def test_weewx_summary_excludes_footer_row(read_dataframe, tmp_path, future_days):
    (tmp_path / "NOAA-2021-02.txt").write_text(WEEWX_SUMMARY.format(future_days))
    actual = read_dataframe(tmp_path / "NOAA-2021-02.txt")
    assert actual["time"].tolist() == list(pd.date_range("2021-02-01", periods=2))
    column_names = [
        "tmax",
        "tmin",
        "temp",
        "precip",
        "wind_speed",
        "wind_direction",
        "lat",
        "lon",
        "elevation",
    ]
    expected = [0, -10, -5, 12.7, 5.144, 250, -46.5, -95.25, 304.8]
    np.testing.assert_allclose(actual.loc[0, column_names].astype(float), expected, atol=1e-3)


def test_campbell_headers_match_variables_and_units(read_dataframe):
    actual = read_dataframe("""
        "TOA5","Farm","CR1000","1","Std.32","CPU:a.CR1","1","Hourly"
        "TIMESTAMP","RECORD","PTemp_C_Avg","AirTF_Avg","RH","BP_kPa_Avg","WS_ms_S_WVT","WindDir_D1_WVT","WindDir_SD1_WVT","Rain_in_Tot"
        "TS","RN","Deg C","Deg F","%","kPa","meters/second","Deg","Deg","inch"
        "","","Avg","Avg","Smp","Avg","WVc","WVc","WVc","Tot"
        "2024-01-13 00:00:00",0,30,50,70,101.2,2.5,90,12,0.1
        "2024-01-13 01:00:00",1,30,"NAN",71,101.3,2.0,95,14,0
        """)
    column_names = ["temp", "humidity", "pressure", "wind_speed", "wind_direction", "precip"]
    assert actual.loc[0, column_names].tolist() == [10, 70, 1012, 2.5, 90, 2.54]
    assert actual["time"][0] == pd.Timestamp("2024-01-13")


@pytest.mark.parametrize(
    "header",
    [
        'Plot Title: A\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 1, SEN S/N: 1)","Stopped (LGR S/N: 1)",',
        "#,Date-Time (CDT),Ch: 1 - Temperature   (°F ),Host Connected,",
    ],
)
def test_hobo_export_ignores_detail_columns_and_converts_to_utc(read_dataframe, header):
    actual = read_dataframe(
        f"{header}\n1,05/13/20 05:00:00 PM,68.0,,Details\n"
        "2,05/13/20 06:00:00 PM,59.0,,Launch Time: 05/13/20 08:00:00 AM\n"
        "3,05/13/20 07:00:00 PM,50.0,Logged,Logging Interval: 01 Hr 00 Min\n"
    )
    assert actual["temp"].tolist() == [20, 15, 10]
    assert actual["time"][0] == pd.Timestamp("2020-05-13 22:00")


def test_inmet_export_gives_variables_and_site_metadata(read_dataframe):
    actual = read_dataframe("""
        ESTACAO:;EXEMPLO
        LATITUDE:;-9,55111111
        LONGITUDE:;-35,77
        ALTITUDE:;84,12
        DATA DE FUNDACAO:;25/02/03
        Data;Hora UTC;PRECIPITAÇÃO TOTAL, HORÁRIO (mm);PRESSAO ATMOSFERICA AO NIVEL DA ESTACAO, HORARIA (mB);PRESSÃO ATMOSFERICA MAX.NA HORA ANT. (AUT) (mB);TEMPERATURA DO AR - BULBO SECO, HORARIA (°C);TEMPERATURA DO PONTO DE ORVALHO (°C);TEMPERATURA MÁXIMA NA HORA ANT. (AUT) (°C);TEMPERATURA ORVALHO MAX. NA HORA ANT. (AUT) (°C);UMIDADE REL. MAX. NA HORA ANT. (AUT) (%);UMIDADE RELATIVA DO AR, HORARIA (%);VENTO, DIREÇÃO HORARIA (gr) (° (gr));VENTO, RAJADA MAXIMA (m/s);VENTO, VELOCIDADE HORARIA (m/s);
        2021/01/01;0000 UTC;,2;1003,1;1003,5;24,5;21,1;25,2;22;90;82;95;5,5;1,8;
        2021/01/01;0100 UTC;-9999;1003;1003,4;24;21;24,6;22;91;84;90;5;1,5;
        """).iloc[0]
    assert actual[actual.index.isin([*VARIABLES, "site", "lon", "elevation"])].to_dict() == {
        "site": "EXEMPLO", "tmax": 25.2, "temp": 24.5, "precip": 0.2, "dewpoint": 21.1, "humidity": 82,
        "station_pressure": 1003.1, "wind_speed": 1.8, "wind_direction": 95, "lon": -35.77, "elevation": 84.12,
    }  # fmt: skip


def test_headerless_table_infers_date_components(read_dataframe):
    text = "".join(f"1991 1 {day} 0.{day} 25.{day} 18.4\n" for day in range(1, 6))
    with pytest.raises(InputError, match=r"columns=\{'column 4': 'tmax'\}"):
        read_dataframe(text)
    actual = read_dataframe(text, columns={"column 4": "precip", "column 5": "tmax"})
    assert actual.loc[2, ["time", "precip", "tmax"]].tolist() == [
        pd.Timestamp("1991-01-03"),
        0.3,
        25.3,
    ]


@pytest.mark.parametrize(
    ("header", "encoding", "is_declared"),
    [
        ("तारीख,अधिकतम तापमान (°C),न्यूनतम तापमान (°C),वर्षा (मिमी)", "utf-8", False),
        ("تاریخ,زیادہ سے زیادہ درجہ حرارت,کم سے کم درجہ حرارت,بارش", "utf-16", False),
        ("年月日,最高気温(℃),最低気温(℃),降水量の合計(mm)", "cp932", False),
        ("日期,最高气温,最低气温,降水量", "gbk", True),
        ("일시,최고기온(°C),최저기온(°C),일강수량(mm)", "cp949", True),
        ("Дата,Максимальная температура,Минимальная температура,Осадки (мм)", "cp1251", True),
    ],
)
def test_non_latin_headers_match_variables(read_dataframe, tmp_path, header, encoding, is_declared):
    path = tmp_path / "station.csv"
    path.write_bytes(f"{header}\n2024-01-13,10.5,-1,0\n2024-01-14,11,2,3.2\n".encode(encoding))
    if is_declared:
        with pytest.raises(InputError, match="encoding"):
            read_dataframe(path)
    actual = read_dataframe(path, encoding=encoding if is_declared else None)
    assert actual.loc[1, ["tmax", "tmin", "precip"]].tolist() == [11, 2, 3.2]


def test_unknown_non_latin_headers_are_preserved_and_can_be_mapped(read_dataframe):
    text = "தேதி,வெப்பம்,வப்பம்\n२०२४-०१-१३,1,३.५\n२०२४-०१-१४,2,४\n"
    assert read_dataframe(text, columns={"வப்பம்": "temp"}).columns.tolist()[2:] == ["temp", "வெப்பம்"]
    assert read_dataframe(text)["வப்பம்"].tolist() == [3.5, 4]


@pytest.mark.parametrize(
    "name", ["WMO index", "stationId", "Gauge No", "logger_id", "unique_id", "站号"]
)
def test_numeric_identifier_column_is_detected_as_site(
    read_dataframe, generate_daily_weather, name
):
    parts = [
        generate_daily_weather(40, seed=number).assign(**{name: number}) for number in (11, 12)
    ]
    assert read_dataframe(pd.concat(parts))["site"].unique().tolist() == ["11", "12"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Tx", 1),
        ("TM", range(100)),
        ("In Temp", np.linspace(18, 22, 100)),
        ("Dir", np.linspace(400, 900, 100)),
    ],
)
def test_ambiguous_header_with_implausible_values_is_not_a_variable(
    read_dataframe, generate_daily_weather, name, values
):
    actual = read_dataframe(
        generate_daily_weather(100)[["date", "precip"]].assign(**{name: values})
    )
    assert [column for column in actual if column in VARIABLES] == ["precip"]


def test_mean_header_outranks_unqualified_header_in_daily_table(read_dataframe):
    text = "Date,Dew PointC,MeanDew PointC,Mean Sea Level PressurehPa\n2024-01-13,8,5,1019\n2024-01-14,9,6,1018\n"
    assert read_dataframe(text).loc[0, ["dewpoint", "pressure"]].tolist() == [5, 1019]


def test_missing_air_temperature_lists_candidate_columns(generate_daily_weather):
    frame = generate_daily_weather(40).rename(columns={"tmax": "S1", "tmin": "S2"})
    observations = read_source(frame)
    parameters = get_diagnostics(observations)["air_temperature_not_found"]
    assert parameters["candidate_headers"] == ["S1", "S2"]
    messages = format_diagnostics(observations.diagnostics, MessageStyle("cli"))
    assert "--column S1=temp" in " ".join(messages)


def test_polars_input_equals_pandas_input(read_dataframe, generate_daily_weather):
    pandas_frame = generate_daily_weather(40)
    frame = polars.from_pandas(pandas_frame).with_columns(polars.col("date").cast(polars.Date))
    for source in (frame, frame.lazy()):
        pd.testing.assert_frame_equal(read_dataframe(source), read_dataframe(pandas_frame))


def test_pressure_level_temperature_is_rejected(read_dataframe):
    data = make_era5_grid(lat=[1.0], lon=[2.0])[["t2m"]].rename(t2m="t")
    data["t"].attrs["long_name"] = "Temperature"
    frame = data.to_dataframe().reset_index().assign(pressure_level=850)
    for source in (data, frame):
        with pytest.raises(InputError, match="not at 2 m"), render_diagnostic_errors():
            read_dataframe(source)
        assert read_dataframe(source, columns={"t": "temp"})["temp"].count() == 96


def test_weewx_database_rows_are_converted_by_unit_system(read_dataframe):
    actual = read_dataframe("""
        dateTime,usUnits,inTemp,outTemp,windSpeed,rainRate,rain
        1710291600,1,70,32,10,0.5,0.1
        1710295200,1,70,32,10,0.5,0.1
        1710298800,16,21,1.5,36,0.5,0.1
        1710302400,16,21,1.5,36,0.5,0.1
        """)
    expected = [[0, 4.4704, 2.54], [1.5, 10, 1]]
    np.testing.assert_allclose(actual.loc[[1, 2], ["temp", "wind_speed", "precip"]], expected)


def test_personal_weather_station_table_gives_wind_and_precip(read_dataframe):
    actual = read_dataframe("""
        Date,Time,Temperature,Wind,Speed,Total Rain,Precip. Rate.,Daily Rain
        2024-03-13,1:00 AM,50 °F,NW,10 mph,12.50 in,0.00 in,0.00 in
        2024-03-13,1:05 AM,50 °F,NW,10 mph,12.60 in,1.20 in,0.10 in
        """)
    assert actual.loc[1, ["wind_direction", "wind_speed", "precip"]].tolist() == [315, 4.4704, 2.54]
    assert actual["precip"][0] == 0


def test_ambiguous_temperature_unit_with_inhg_pressure_is_rejected(read_dataframe):
    with pytest.raises(InputError, match=r"temp.*degF"):
        read_dataframe("Time,Temp,Bar\n2024-01-13 01:00,30.5,29.92\n2024-01-13 02:00,29.8,29.95\n")
