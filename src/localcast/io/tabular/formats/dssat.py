"""Reader for DSSAT weather files (.WTH)."""

import re
from dataclasses import replace

import pandas as pd

from localcast.io.tabular.formats.registry import DSSAT
from localcast.io.tabular.raw_table import RawTable

_DAILY_HEADER = re.compile(r"(?m)^@ *(?:DATE|YRDAY)(?: +\w+)+ *$")
_SITE_HEADER = re.compile(r"(?m)^(@ *INSI.*)\n(.*)")
_METADATA_NAMES = {"LAT": "Latitude", "LONG": "Longitude", "ELEV": "Elevation"}


def read_dssat(text: str, template: RawTable) -> RawTable | None:
    """Return the daily table of a DSSAT weather file, or None for any other text."""
    header = _DAILY_HEADER.search(text, 0, 20_000)
    if header is None:
        return None
    first_line = text.count("\n", 0, header.end()) + 1
    rows = {
        number: _split_line(line.partition("!")[0], header[0])
        for number, line in enumerate(text[header.end() :].split("\n"), first_line)
        if re.match(r" *\d{4}", line)
    }
    names = header[0][1:].split()
    metadata_lines = []
    if site := _SITE_HEADER.search(text, 0, header.start()):
        fields = zip(site[1][1:].split(), _split_line(site[2], site[1]), strict=True)
        metadata_lines = [
            f"{_METADATA_NAMES[name]}: {value}"
            for name, value in fields
            if name in _METADATA_NAMES and not re.fullmatch(r"-99+(\.0*)?", value)
        ]
    raw_values = pd.DataFrame.from_dict(
        rows, orient="index", columns=range(len(names)), dtype="str"
    )
    return replace(
        template,
        header=["Date (YYDDD)", *names[1:]],
        raw_values=raw_values,
        preamble="\n".join(metadata_lines),
        file_format=DSSAT,
    )


def _split_line(line: str, header: str) -> list[str]:
    """Split at spaces or, where fields are blank or touch, at the right edges of the names."""
    ends = [name.end() for name in re.finditer(r"[^@\s]+", header)]
    if len(fields := line.split()) == len(ends):
        return fields
    return [line[start:end].strip() for start, end in zip([0, *ends], ends, strict=False)]
