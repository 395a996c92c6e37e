"""The words of column headers in several languages and scripts, as `normalize_name` spells them."""

# ruff: noqa: RUF001

import re
import unicodedata

from localcast.io.era5_variables import ERA5_VARIABLES
from localcast.io.zone_abbreviations import ZONE_ABBREVIATION_PATTERN


def normalize_letters(text: str) -> str:
    """Return `text` in lower case, without the accents of Latin, Greek and Cyrillic letters."""
    letters = unicodedata.normalize("NFKD", text).replace("ı", "i")
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters).casefold())


def _index_by_word(groups: dict[str, str]) -> dict[str, str]:
    """Invert a mapping of keys to space-separated synonyms."""
    return {
        word: group for group, words in groups.items() for word in normalize_letters(words).split()
    }


CONCEPT_BY_WORD = _index_by_word(
    {
        "temp": "t temp tmp temps temperature temperatures temperatur temperatura temperatuur"
        " tempreture temprature lufttemperatur drybulb bulboseco sıcaklık suhu"
        " температура температуры темп θερμοκρασία तापमान তাপমাত্রা حرارت الحرارة حرارة دما دمای"
        " 気温 气温 氣溫 温度 溫度 기온 อุณหภูมิ",
        "precip": "precip precipitation prcp prec pcp pcpn ppt niederschlag niederschlagshohe"
        " neerslag precipitacion precipitacao precipitations precipitazione precipitazioni"
        " yağış осадки осадков वर्षा वर्षण বৃষ্টিপাত بارش الأمطار أمطار هطول 降水 降雨 雨量 강수",
        "rain": "rain rainfall rains regen pluie lluvia chuva pioggia hujan βροχή βροχόπτωση बारिश"
        " ปริมาณฝน",
        "dew": "dew dewpoint dewpt dewp dwpt taupunkt orvalho rocio rosee росы 露点 이슬점",
        "humidity": "humidity humid hum rh rhum relh luftfeuchte luftfeuchtigkeit humidite humedad"
        " umidade umi влажность आर्द्रता আর্দ্রতা الرطوبة رطوبت 湿度 濕度 습도",
        "cloud_cover": "cloud clouds cloudiness",
        "pressure": "pressure press pres barometer baro bar luftdruck pression presion pressao"
        " давление 気圧 气压 氣壓 기압",
        "wind": "wind windgeschwindigkeit vent viento vento ветер ветра हवा 風 风 풍",
        "speed": "speed spd velocity vel velocidade velocidad vitesse скорость गति 速 속",
        "direction": "direction dir bearing direcao direccion направление दिशा 向 향",
        "skin": "skin",
        "sea": "sea msl mar 海面 海平面 해면",
        "station": "station stn surface absolute abs estacao 現地 本站 현지",
        "max": "max maximum maxima maximale massima high hi highest maksimum yüksek"
        " макс максимальная μέγιστη अधिकतम সর্বোচ্চ زیادہ العظمى القصوى حداکثر بیشینه 最高 최고 สูงสุด",
        "min": "min minimum minima minimale low lo lowest düşük"
        " мин минимальная ελάχιστη न्यूनतम সর্বনিম্ন کم الصغرى الدنيا حداقل کمینه 最低 최저 ต่ำสุด",
        "mean": "mean avg ave average med media moy moyenne mittel dominant prevailing dom"
        " ortalama средняя μέση औसत গড় اوسط متوسط میانگین 平均 평균",
        "in": "in",
        "": "daily hourly day today air at of the 2m 10m 24h 24hr 24hrs 24hour 24hours observed"
        " obs present actual recorded measured total tot sum amount outdoor outside out ambient"
        " relative rel relativa point cover level atmospheric barometric value"
        " horaria horario diaria diario atmosferica nivel ponto punto воздуха количество сумма"
        " относительная точка सापेक्ष درجہ درجة 相対 相对 상대 の合計 量 량 日 일",
    }
)
"""Words with the concept "" are accepted in a header and do not affect the match."""
STOP_WORDS = frozenset(
    normalize_letters("do da de del du ao na ar aire en ins aut curah pto سے").split()
)
"""Ignored as whole words only, since they are parts of many other words."""
VARIABLE_BY_CONCEPTS = {
    frozenset(words.split()): variable
    for variable, phrases in {
        "temp": ("temp",),
        "tmax": ("temp max", "max"),
        "tmin": ("temp min", "min"),
        "precip": ("precip", "rain", "precip rain"),
        "dewpoint": ("dew", "dew temp"),
        "skin_temp": ("skin temp",),
        "humidity": ("humidity",),
        "cloud_cover": ("cloud_cover",),
        "pressure": ("pressure", "pressure sea"),
        "station_pressure": ("pressure station",),
        "wind_speed": ("wind", "wind speed"),
        "wind_direction": ("wind direction", "direction"),
    }.items()
    for words in phrases
}
VARIABLE_BY_ABBREVIATION = _index_by_word(
    {
        "temp": "atmp ta tg tm tt tas",
        "tmax": "tx tmx tasmax maxtp",
        "tmin": "tn tmn tasmin mintp",
        "precip": "rr rf pr rrr",
        "dewpoint": "td",
        "pressure": "slp mslp qnh qff bp",
        "station_pressure": "qfe",
        "wind_speed": "ws wspd ff wspm wdsp",
        "wind_direction": "wd wdir wddir drct",
    }
) | {name: ERA5_VARIABLES[name].variable for name in ("d2m", "skt", "tcc", "msl")}
UNIT_DEPENDENT_ALIASES = {
    "p": ("precip", "pressure"),
    "r": ("precip",),
    "wv": ("wind_speed",),
    "h": ("humidity",),
}
ROLE_BY_WORD = _index_by_word(
    {
        "date": "date dates datum fecha data datetime timestamp yyyymmdd yearmoda dateandtime dt"
        " validtime valid messdatum datehour tanggal tarih ds dateheure fechahora"
        " дата ημερομηνία तारीख दिनांक तिथि তারিখ تاریخ التاريخ تاريخ 日期"
        " 日付 日時 年月日 年月日時 날짜"
        " 일시 일자 วันที่",
        "time": "time zeit uhrzeit heure hora tijd hhmm timeofday"
        " saat время समय وقت الوقت 時刻 时间 時間 시간",
        "year": "year years yr yyyy yy jahr jaar annee ano anno yıl год वर्ष साल سال 年 年份 년",
        "month": "month months mon mo mn mth mnth mm monat maand mois mes mese yearmonth"
        " месяц माह महीना 月 月份 월",
        "day": "day days dy dd dayofmonth tag dag jour dia giorno gün день दिन 日 일",
        "day_of_year": "doy dayofyear julianday jday yday",
        "hour": "hour hr hh stunde uur час 時 时 시",
        "minute": "minute minutes mi",
        "site": "site station stationname sitename stn stationid stationsid siteid stationcode"
        " stationno stationnumber stnid stnname climateid locationid estacion estacao"
        " stazione istasyon stasiun станция स्टेशन المحطة 地点 站点 站名 站号 台站 지점명 지점",
        "location": "location locationname city cityname town place village district name id",
        "lat": "lat latitude latitud широта अक्षांश 緯度 纬度",
        "lon": "lon long lng longitude longitud долгота देशांतर 経度 经度",
        "elevation": "elevation elev altitude alt",
        "element": "element variable parameter datatype",
        "value": "value values datavalue reading amount wert valeur valor",
        "unit": "unit units",
    }
)
"""Within a role, earlier words take precedence. "location" is a less certain form of "site"."""
STATION_HEADER = re.compile(
    r"(^|_)(station|site|stn|sta|gauge|gage|location|loc|wmo|icao|usaf|wban|aws|airport|stid)"
    r"_?(id|ids|name|no|nr|num|number|code|index|key)?$"
)
"""Headers of columns that identify the site whenever they have several distinct values."""
GROUP_HEADER = re.compile(
    r"(^|_)(id|code|sensor|logger|device|node|farm|field|plot|orchard|region|county|state|province"
    r"|tehsil|block|zone|area|basin|catchment|point|cell|series|serial|index)(_?(name|no|number))?$"
)
"""Headers of columns that identify the site only if times are duplicated."""
TIME_ROLES = ("date", "time", "year", "month", "day", "day_of_year", "hour", "minute")
TIME_QUALIFIERS = re.compile(
    rf"{ZONE_ABBREVIATION_PATTERN}|(?<![a-z])(local|lst|obs|observation|observed|of|record|recorded|reading"
    r"|measurement|medicao|formatted|iso)(?![a-z])"
)
MONTH_NAMES = (
    "january januar janvier enero januari gennaio janeiro",
    "february februar fevrier febrero februari febbraio fevereiro",
    "march marz mars marzo maart marco mrt mrz",
    "april avril abril aprile",
    "may mai mayo mei maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
OTHER_QUANTITIES = {"soil", "water", "apparent", "feels", "grass", "gust", "wet", "indoor"}
"""Words that make a header denote a quantity other than a known variable."""
