"""Parser for the header of the Japan Meteorological Agency's downloads.

Its rows are the station, the element, and one or two that mark wind direction and flags.
"""

from itertools import zip_longest

_TIME_NAMES = ("年月日", "年月日時", "年")
_QUALITY, _DIRECTION = "品質情報", "風向"
_OTHER_FLAGS = ("均質番号", "現象なし情報")


def parse_jma_header(rows: list[list[str]]) -> tuple[int, list[str], list[str]] | None:
    """Return the index of the element row, the column names, and each column's station.

    `rows` are those above the data. The result is None unless they are a JMA header.
    """
    index = next((i for i, row in enumerate(rows) if row and row[0] in _TIME_NAMES), None)
    fields = {field for row in rows for field in row}
    is_jma = _QUALITY in fields or any(field.startswith("ダウンロード") for field in fields)
    if index is None or not is_jma:
        return None
    site_row = rows[index - 1] if index and not any(rows[index - 1][:1]) else []
    names, sites = [], []
    for station, name, *qualifiers in zip_longest(site_row, *rows[index:], fillvalue=""):
        words = [word for word in qualifiers if word]
        if _DIRECTION in words:
            name = words.pop(words.index(_DIRECTION))
        names.append("" if set(words) & set(_OTHER_FLAGS) else " ".join([name, *words]))
        sites.append(station)
    return index, names, sites
