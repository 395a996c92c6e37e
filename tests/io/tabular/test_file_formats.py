"""One small file in each provider's format, with its expected values in standard units."""

# ruff: noqa: E501, RUF001

import gzip

import numpy as np
import pandas as pd
import pytest
from era5 import get_diagnostics

from localcast.core.config import ReadOptions
from localcast.io.reader import read_observations
from localcast.io.tabular.formats.registry import FILE_FORMATS
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import build_observation_tables

NAN = np.nan


def make_dly_line(element, *days):
    return f"USC00010001202001{element}" + "".join(days) + "-9999   " * 28


# Format name, file content, first time, site (if the file names one), values of the first rows.
FORMAT_CASES = [
    (
        "GHCN-Daily",
        "\n".join(
            [
                make_dly_line("TMAX", "  156  7", "  480 X7", "  -21  7"),
                make_dly_line("TMIN", "   22  7", "-9999   ", "  -99  7"),
                make_dly_line("TOBS", "  150  7", "  151  7", "  152  7"),
                make_dly_line("PRCP", "    0T 7", "  999  7", "   13  7"),
            ]
        ),
        "2020-01-01",
        "USC00010001",
        {"tmax": [15.6, NAN, -2.1], "tmin": [2.2, NAN, -9.9], "precip": [0, 99.9, 1.3]},
    ),
    (
        "GHCN-Daily",
        """
        ASN00010001,20200101,TMAX,301,,,a,
        ASN00010001,20200101,PRCP,25,,,a,0900
        ASN00010001,20200102,TMAX,12,,I,a,
        ASN00010001,20200103,TMAX,288,,,a,
        """,
        "2020-01-01",
        "ASN00010001",
        {"tmax": [30.1, NAN, 28.8], "precip": [2.5, NAN, NAN]},
    ),
    (
        "NOAA Climate Data Online",
        """
        "STATION","NAME","DATE","PRCP","TMAX","TMIN"
        "USW00000001","COLD BAY, AK US","2021-01-01","0.10","32","14"
        "USW00000001","COLD BAY, AK US","2021-01-02","0.00","23","5"
        """,
        "2021-01-01",
        "USW00000001",
        {"tmax": [0, -5], "tmin": [-10, -15], "precip": [2.54, 0]},
    ),
    (
        "NOAA Climate Data Online",
        """
        "STATION","NAME","DATE","PRCP","PRCP_ATTRIBUTES","TMAX","TMAX_ATTRIBUTES"
        "USW00000001","HOT SPRINGS, US","2021-07-01","2.5",",,7","32.2",",,7"
        "USW00000001","HOT SPRINGS, US","2021-07-02","0.0","T,,7","3.3",",S,7"
        """,
        "2021-07-01",
        "USW00000001",
        {"tmax": [32.2, NAN], "precip": [2.5, 0]},
    ),
    (
        "NOAA Climate Data Online",
        """
        "STATION","DATE","LATITUDE","LONGITUDE","NAME","PRCP","TMAX","TMIN"
        "USW00000001","2021-01-01","41.5","-87.5","X, US","   25","   33","  -99"
        "USW00000001","2021-01-02","41.5","-87.5","X, US","    0","   56","  -11"
        """,
        "2021-01-01",
        "USW00000001",
        {"tmax": [3.3, 5.6], "tmin": [-9.9, -1.1], "precip": [2.5, 0], "lat": [41.5]},
    ),
    (
        "NOAA GSOD",
        """
        STN---,WBAN , YEARMODA,   TEMP,  ,  STP  ,  ,  WDSP,  ,   MAX  ,  MIN  ,PRCP  , FRSHTT,
        123450,99999, 20130101,   41.0, 8,  841.2, 8,  10.0, 8,   50.0*,  32.0 , 0.00I, 000000,
        123450,99999, 20130102, 9999.9, 0, 9999.9, 0, 999.9, 0,   59.0 ,  23.0*, 0.10G, 010000,
        123450,99999, 20130103,   41.0, 8,  840.0, 8,   0.0, 8,   50.0 ,  32.0 ,99.99 , 010000,
        """,
        "2013-01-01",
        "12345099999",
        {
            "temp": [5, NAN],
            "tmax": [10, 15],
            "tmin": [0, -5],
            "precip": [NAN, 2.54, NAN],
            "wind_speed": [5.144, NAN],
        },
    ),
    (
        "NOAA GSOD",
        """
        STN--- WBAN   YEARMODA    TEMP       DEWP      WDSP       MAX     MIN    PRCP  SNDP   FRSHTT
        123450 99999  20130101    41.0 24    32.0 24   10.0 24    50.0*   32.0   0.00I 999.9  000000
        123450 99999  20130102    50.0  8    23.0  8    0.0  8    59.0    23.0*  0.10G 999.9  010000
        """,
        "2013-01-01",
        "12345099999",
        {"temp": [5, 10], "dewpoint": [0, -5], "tmax": [10, 15], "precip": [NAN, 2.54]},
    ),
    (
        "NOAA GSOD",
        """
        "STATION","DATE","TEMP","STP","MAX","MIN","PRCP","PRCP_ATTRIBUTES","FRSHTT"
        "01000099999","1995-01-01","  41.0","012.1","  50.0","  32.0"," 0.10","F","000000"
        "01000099999","1995-01-02","  32.0","984.3","9999.9","  23.0"," 0.00","H","010000"
        """,
        "1995-01-01",
        "01000099999",
        {"tmax": [10, NAN], "station_pressure": [1012.1, 984.3], "precip": [2.54, NAN]},
    ),
    (
        "NOAA Local Climatological Data",
        """
        STATION,DATE,REPORT_TYPE,HourlyDryBulbTemperature,HourlyPrecipitation,HourlyStationPressure
        72500000001,2020-01-01T00:53:00,FM-15,32,0.10,29.53
        72500000001,2020-01-01T01:40:00,FM-16,33,0.05,29.53
        72500000001,2020-01-01T01:53:00,FM-15,23,0.20,29.53
        72500000001,2020-01-01T02:53:00,FM-15,77s,T,29.53
        72500000001,2020-01-01T23:59:00,SOD  ,,,
        """,
        "2020-01-01 01:00",
        "72500000001",
        {"temp": [0, -5, NAN], "precip": [2.54, 5.08, 0], "station_pressure": [1000]},
    ),
    (
        "Open-Meteo",
        """
        latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
        35.7,139.7,40.0,32400,Asia/Tokyo,GMT+9

        time,apparent_temperature (°F),temperature_2m (°F),rain (mm),precipitation (mm),wind_speed_10m (km/h)
        2020-01-01T00:00,20.0,41.0,0.10,0.30,36.0
        2020-01-01T01:00,21.0,50.0,0.00,NaN,18.0
        """,
        "2019-12-31 15:00",
        None,
        {"temp": [5, 10], "precip": [0.3, NAN], "wind_speed": [10, 5], "lon": [139.7]},
    ),
    (
        "Open-Meteo",
        """
        location_id,latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation
        0,35.7,139.7,40.0,0,GMT,GMT
        1,48.1,11.6,520.0,0,GMT,GMT

        location_id,time,temperature_2m_max (°C)
        0,2020-01-01,9.5
        0,2020-01-02,8.5
        1,2020-01-01,1.5
        1,2020-01-02,2.5
        """,
        "2020-01-01",
        "0",
        {"tmax": [9.5, 8.5, 1.5, 2.5], "lat": [35.7, 35.7, 48.1, 48.1]},
    ),
    (
        "NASA POWER",
        """
        -BEGIN HEADER-
        NASA/POWER Source Native Resolution Daily Data
        Dates (month/day/year): 02/01/2020 through 02/02/2020 in LST
        Location: latitude  -2.5   longitude -79.0
        elevation from MERRA-2: Average for 0.5 x 0.625 degree lat/lon region = 2496.1 meters
        PS          MERRA-2 Surface Pressure (kPa)
        -END HEADER-
        YEAR,DOY,T2M,T2M_MAX,PRECTOTCORR,PS
        2020,32,13.75,-999,4.33,75.2
        2020,33,14.18,19.5,0,75.3
        """,
        "2020-02-01",
        None,
        {"tmax": [NAN, 19.5], "precip": [4.33], "station_pressure": [752], "elevation": [2496.1]},
    ),
    (
        "NASA POWER",
        """
        -BEGIN HEADER-
        Dates (month/day/year): 02/01/2020 through 02/01/2020 in LST
        Location: latitude  34.1   longitude 77.5
        PRECTOTCORR     MERRA-2 Precipitation Corrected (mm/day)
        -END HEADER-
        YEAR,MO,DY,HR,T2M,PRECTOTCORR
        2020,2,1,5,-13.75,24
        2020,2,1,6,-12.5,0
        """,
        "2020-02-01 00:00",
        None,
        {"temp": [-13.75, -12.5], "precip": [1, 0]},
    ),
    (
        "ERA5",
        """
        valid_time,t2m,tp,latitude,longitude
        2024-01-01 00:00:00,273.15,0.002,47.25,350.0
        2024-01-01 01:00:00,278.15,0.0,47.25,350.0
        """,
        "2024-01-01",
        None,
        {"temp": [0, 5], "precip": [2, 0], "lon": [-10]},
    ),
    (
        "Meteostat",
        """
        year,month,day,tmax,tmax_source,prcp,wspd,cldc
        2024,3,1,14.2,ghcnd,0.3,18,4
        2024,3,2,15.0,isd_lite dwd_mosmix,0,36,8
        """,
        "2024-03-01",
        None,
        {"tmax": [14.2, NAN], "wind_speed": [5, 10], "cloud_cover": [50, 100]},
    ),
    (
        "DWD",
        """
        STATIONS_ID;MESS_DATUM;QN_3;  FM; RSK;RSKF;  NM;  PM; TMK; UPM; TXK; TNK; TGK;eor
                 44;19450101;-999;-999;   3.2;   7;   8.0;  851.00;  -3.1;   97.00;   -1.8;  -5.8;-9;eor
                 44;19450102;   5; 4.5;-999;   0;   4.0;  856.00;  -1.0;   67.00;    2.0;  -3.8;-7;eor
        """,
        "1945-01-01",
        "44",
        {"tmin": [-5.8, -3.8], "precip": [3.2, NAN], "station_pressure": [851], "humidity": [97]},
    ),
    (
        "DWD",
        """
        STATIONS_ID;MESS_DATUM;QN_9;TT_TU;RF_TU;eor
                 44;2020010123;    3;   1.5;  90.0;eor
                 44;2020010200;    3;   1.1;  92.0;eor
        """,
        "2020-01-01 23:00",
        "44",
        {"temp": [1.5, 1.1], "humidity": [90, 92]},
    ),
    (
        "KNMI",
        """
        SOURCE: ROYAL NETHERLANDS METEOROLOGICAL INSTITUTE (KNMI)
        YYYYMMDD  = Datum (YYYY=jaar MM=maand DD=dag) / Date (YYYY=year MM=month DD=day)
        RH        = Etmaalsom van de neerslag (in 0.1 mm) (-1 voor <0.05 mm)

        # STN,YYYYMMDD,   FG,   TN,   TX,   RH,   UG

          260,19990323,   53,  -99,   86,   77,   95
          260,19990324,     ,   44,   99,   -1,   88
        """,
        "1999-03-23",
        "260",
        {"tmin": [-9.9, 4.4], "precip": [7.7, 0], "humidity": [95, 88], "wind_speed": [5.3, NAN]},
    ),
    (
        "KNMI",
        """
        # STN,YYYYMMDD,   HH,   DD,    T,   RH
          260,20200101,   23,  990,   15,    0
          260,20200101,   24,  180,   11,    5
        """,
        "2020-01-01 23:00",
        "260",
        {"temp": [1.5, 1.1], "wind_direction": [NAN, 180], "precip": [0, 0.5]},
    ),
    (
        "ECA&D",
        """
        EUROPEAN CLIMATE ASSESSMENT & DATASET (ECA&D)
        24-28 TX   : Maximum temperature in 0.1 &#176;C

        STAID, SOUID,    DATE,   TX, Q_TX
           41,100111,20200101,   55,    0
           41,100111,20200102,-9999,    9
           41,100111,20200103,  -12,    0
        """,
        "2020-01-01",
        "41",
        {"tmax": [5.5, NAN, -1.2]},
    ),
    (
        "Environment Canada",
        """
        Latitude (y),Station Name,Climate ID,Date/Time,Year,Month,Day,Max Temp (°C),Max Temp Flag,Total Rain (mm),Total Precip (mm),Total Precip Flag
        45.47,RIVERSIDE A,7000001,2022-01-01,2022,1,1,1.4,E,2,2.4,
        45.47,RIVERSIDE A,7000001,2022-01-02,2022,1,2,,M,0,30.5,A
        45.47,RIVERSIDE A,7000001,2022-01-03,2022,1,3,-3,,0,0,T
        """,
        "2022-01-01",
        "RIVERSIDE A",
        {"tmax": [1.4, NAN, -3], "precip": [2.4, NAN, 0], "lat": [45.47]},
    ),
    (
        "Weather Underground reports",
        """
        datetime_utc, _conds, _hum, _precipm, _pressurem, _rain, _tempm, _wspdm
        19961101-11:00,Smoke,27,,1010,0,30,18
        19961101-12:00,Rain,N/A,,-9999,1,28,
        """,
        "1996-11-01 11:00",
        None,
        {"temp": [30, 28], "precip": [NAN, NAN], "pressure": [1010, NAN], "wind_speed": [5]},
    ),
    (
        "Weather Underground daily means",
        """
        date,meantemp,humidity,wind_speed,meanpressure
        2013-01-01,10.0,84.5,3.6,1015.5
        2013-01-02,7.4,92.0,7.2,1017.8
        """,
        "2013-01-01",
        None,
        {"temp": [10, 7.4], "wind_speed": [1, 2], "pressure": [1015.5, 1017.8]},
    ),
    (
        "Iowa Environmental Mesonet",
        """
        station,valid,tmpf,dwpf,relh,drct,sknt,p01i,mslp
        DSM,2024-06-01 00:54,68.0,50.0,52.5,180.0,10.0,0.00,1011.0
        DSM,2024-06-01 01:20,66.2,50.0,56.0,190.0,12.0,0.10,M
        DSM,2024-06-01 01:54,59.0,50.0,72.0,0.0,0.0,0.30,1012.0
        DSM,2024-06-01 02:54,59.0,50.0,72.0,200.0,5.0,0.0001,1012.5
        DSM,2024-06-01 03:54,59.0,50.0,72.0,200.0,5.0,T,1012.5
        DSM,2024-06-01 04:54,59.0,50.0,72.0,200.0,5.0,M,1012.5
        """,
        "2024-06-01 01:00",
        "DSM",
        {
            "temp": [20, 15],
            "precip": [0, 7.62, 0, 0, NAN],
            "wind_speed": [5.14, 0],
            "wind_direction": [180, NAN],
        },
    ),
    (
        "Iowa Environmental Mesonet",
        "station,valid,tmpc,p01m\nVISR,2024-06-01 00:30,14,0.00\nVISR,2024-06-01 01:30,16,0.00\n",
        "2024-06-01 00:30",
        "VISR",
        {"temp": [14, 16], "precip": [NAN, NAN]},
    ),
    (
        "Met Éireann",
        """
        Station Name: EXAMPLE HEAD
        Station Height: 20 M
        Latitude:55.372  ,Longitude: -7.339

        date:  -  Date and Time (utc)
        wdsp:  -  Mean Wind Speed (knot)

        date,ind,rain,ind,temp,ind,wetb,dewpt,vappr,rhum,msl,ind,wdsp,ind,wddir
        01-jan-2020 00:00,0,0.2,0,6.1,0,5.0,3.4,7.8,83,1031.0,2,10,2,190
        01-jan-2020 01:00,0, ,0,6.4,0,5.2,3.5,7.9,82,1030.4,2,20,2,200
        """,
        "2020-01-01",
        "EXAMPLE HEAD",
        {
            "temp": [6.1],
            "precip": [0.2, NAN],
            "wind_speed": [5.14],
            "lon": [-7.339],
            "elevation": [20],
        },
    ),
    (
        "Japan Meteorological Agency",
        """
        ダウンロードした時刻：2024/02/01 09:00:00

        ,某所,某所,某所,某所,某所,某所,某所,某所,某所,某所,某所,某所
        年月日時,降水量(mm),降水量(mm),降水量(mm),降水量(mm),気温(℃),気温(℃),気温(℃),風速(m/s),風速(m/s),風速(m/s),風速(m/s),風速(m/s)
        ,,,,,,,,,,風向,風向,
        ,,現象なし情報,品質情報,均質番号,,品質情報,均質番号,,品質情報,,品質情報,均質番号
        2024/1/1 10:00:00,0,1,8,1,5.2,8,1,2.4,8,北西,8,1
        2024/1/1 11:00:00,1.5,0,8,1,25.0,2,1,2.0,8,南南東,8,1
        2024/1/1 12:00:00,0.5,0,4,1,5.6,5,1,0.1,8,静穏,8,1
        """,
        "2024-01-01 01:00",
        "某所",
        {
            "temp": [5.2, NAN, 5.6],
            "precip": [0, 1.5, NAN],
            "wind_speed": [2.4],
            "wind_direction": [315, 157.5, NAN],
        },
    ),
    (
        "NOAA ISD",
        """
        "STATION","DATE","LATITUDE","LONGITUDE","NAME","REPORT_TYPE","WND","TMP","DEW","SLP","AA1","MA1","REM"
        "42000099999","2024-01-01T03:00:00","34.1","74.8","X, IN","FM-12","050,1,N,0015,1","-0022,1","-0044,1","99999,9",,"99999,9,08455,1","SYN05842000 31994"
        "42000099999","2024-01-01T06:00:00","34.1","74.8","X, IN","FM-12","999,9,C,9999,9","+0041,1","-0040,1","99999,9","03,0010,3,1",,"SYN05842000 21994"
        "42000099999","2024-01-01T09:00:00","34.1","74.8","X, IN","FM-12","090,1,N,0020,1","+0150,3","+9999,9","10132,1","06,0040,3,1",,"SYN05842000 21994"
        "42000099999","2024-01-01T12:00:00","34.1","74.8","X, IN","FM-12","090,1,N,0020,1","+0030,1","-0010,1","10140,1",,,"SYN05842000 41994"
        """,
        "2024-01-01 03:00",
        "42000099999",
        {
            "temp": [-2.2, 4.1, NAN, 3],
            "precip": [0, 1, 3, NAN],
            "wind_speed": [1.5, 0],
            "station_pressure": [845.5],
        },
    ),
    (
        "NOAA ISD",
        "".join(
            f"0042725300948462024010{day}4+41960-087932FM-15+0205KORD V0202705N00315220005MN0160935N5{temperature}5-00505101325ADDAA101{depth}95MA1101255098755REMMET\n"
            for day, temperature, depth in (("10051", "-0011", "0005"), ("10151", "+0022", "0020"))
        ),
        "2024-01-01 01:00",
        "72530094846",
        {
            "temp": [-1.1, 2.2],
            "precip": [0.5, 2],
            "wind_speed": [3.1],
            "pressure": [1013.2],
            "lon": [-87.93],
        },
    ),
    (
        "NOAA ISD",
        """
        2024 01 01 00   -22   -44 10132   270    31     8    -1 -9999
        2024 01 01 01    11 -9999 10130     0     0 -9999    15 -9999
        """,
        "2024-01-01",
        None,
        {
            "temp": [-2.2, 1.1],
            "dewpoint": [-4.4, NAN],
            "precip": [0, 1.5],
            "wind_direction": [270, NAN],
        },
    ),
    (
        "NOAA GHCNh",
        """
        STATION|DATE|temperature|temperature_Quality_Code|temperature_Source_Code|precipitation|precipitation_Quality_Code|precipitation_Source_Code
        USW00000001|2024-01-01T00:51:00|1.5|5|343|0.3|5|343
        USW00000001|2024-01-01T01:20:00|1.5|5|343|0.5|5|343
        USW00000001|2024-01-01T01:51:00|2.0|A|343|1.3|5|343
        USW00000001|2024-01-01T02:51:00|9.0|6|343|4.0||412
        USW00000001|2024-01-01T03:51:00|2.5|s|223|9.0|7|343
        USW00000001|2024-01-01T04:51:00|3.0|1|223|0.0|1|223
        """,
        "2024-01-01 01:00",
        "USW00000001",
        {"temp": [1.5, 2, NAN, NAN, 3], "precip": [0.3, 1.3, NAN, NAN, 0]},
    ),
    (
        "DSSAT",
        """
        *WEATHER DATA : Example

        @ INSI      LAT     LONG  ELEV   TAV   AMP REFHT WNDHT
          DEMO   12.500  -77.250   -99  11.0  12.0 -99.0 -99.0
        @DATE  SRAD  TMAX  TMIN  RAIN  DEWP  WIND
        ! A comment.
        00060  17.4  10.9   3.2   0.0       172.8
        00061   5.1   5.7 -99.0   1.3   1.0  86.4
        """,
        "2000-02-29",
        None,
        {
            "tmin": [3.2, NAN],
            "dewpoint": [NAN, 1],
            "wind_speed": [2, 1],
            "lat": [12.5],
            "lon": [-77.25],
        },
    ),
    (
        "EnergyPlus weather",
        "LOCATION,Example,-,IND,AMY,000000,34.00,74.80,5.5,1587.0\nDATA PERIODS,1,1,Data,Monday,1/1,1/1\n"
        + "".join(
            f"2019,1,1,{hour},0,?9,{temperature},-3.0,80,84500,{'0,' * 10}250,5.0,5,6,{'0,' * 9}{rain},1\n"
            for hour, temperature, rain in ((23, 1.5, 0.4), (24, 99.9, 999))
        ),
        "2019-01-01 17:30",
        "Example",
        {"temp": [1.5, NAN], "precip": [0.4, NAN], "station_pressure": [845], "cloud_cover": [50]},
    ),
    (
        "NOAA Climate Data Online",
        "STATION,DATE,PRCP\n"
        + "".join(f"USS0009G09S,2024-01-{day:02},{day * 37 % 90 + 3}\n" for day in range(1, 15)),
        "2024-01-01",
        "USS0009G09S",
        {"precip": [4, 7.7]},
    ),
]


@pytest.mark.parametrize(
    ("format_name", "text", "start", "site", "expected_values"),
    FORMAT_CASES,
    ids=[row[0] for row in FORMAT_CASES],
)
def test_file_format_is_detected_and_converted(
    write_text_file, format_name, text, start, site, expected_values
):
    observations = read_observations(write_text_file(text), ReadOptions())
    actual = observations.to_pandas()
    source = get_diagnostics(observations)["observations_read"]["source"]
    assert source["parameters"]["format_names"] == [format_name]
    assert (actual["time"][0], actual["site"][0]) == (pd.Timestamp(start), site or "station")
    assert observations.has_site_names == (site is not None)
    assert observations.is_reanalysis == (format_name in ("ERA5", "NASA POWER", "Open-Meteo"))
    for name, expected in expected_values.items():
        np.testing.assert_allclose(actual[name][: len(expected)], expected, atol=0.01, err_msg=name)


def test_every_file_format_has_a_test_case():
    assert {file_format.name for file_format in FILE_FORMATS} <= {row[0] for row in FORMAT_CASES}


def test_noaa_format_requires_matching_station_id(read_dataframe):
    actual = read_dataframe("station,date,tmax,prcp\nFarm,2024-01-01,21,14\nFarm,2024-01-02,23,0\n")
    assert actual.loc[0, ["tmax", "precip"]].tolist() == [21, 14]


def test_provider_rejected_value_is_kept_in_reported_values(tmp_path):
    path = tmp_path / "USC00010001.dly.gz"
    path.write_bytes(gzip.compress(FORMAT_CASES[0][1].encode()))
    observations = read_observations(path, ReadOptions())
    assert observations.raw_values["tmax"][0, 1] == 48
    assert "temp" not in observations.raw_values
    rejected = build_observation_tables(observations, MessageStyle("cli"))["Set aside"]
    assert rejected.to_numpy().tolist() == [
        ["tmax", "flagged by the provider", "1", "48.0 on 2020-01-02"]
    ]
