"""A table as read from a file, before its columns are classified and its values parsed."""

import re
from dataclasses import dataclass, field

import pandas as pd

from localcast.core.diagnostics import Diagnostic
from localcast.io.tabular.coordinate_parser import ANGLE_PATTERN
from localcast.io.tabular.formats.file_format import FileFormat
from localcast.io.zone_abbreviations import (
    UTC_OFFSET_PATTERN,
    ZONE_ABBREVIATION_PATTERN,
    ZONE_NAME_PATTERN,
)

_KEY_SUFFIX = r"(?:\s*\([^)\n]*\))?[\s.:=]*"
_METADATA_PATTERNS = {
    "site": r"(?im)^\W*(?:station|site|estacao)(?: name)?\s*[:=\t]\s*([^\t\n]+?)(?:\t|\s{2,}|$)",
    "lat": rf"(?i)\blat(?:itude)?\b{_KEY_SUFFIX}({ANGLE_PATTERN})",
    "lon": rf"(?i)\blon(?:g|gitude)?\b{_KEY_SUFFIX}({ANGLE_PATTERN})",
    "elevation": r"(?i)\b(?:elevation|elev|altitude|station height)\b"
    r"(?:.*?=)??[\s.:]*(-?\d+(?:[.,]\d+)?(?: ?(?:ft|feet)\b)?)",
    "timezone": r"(?i)\btime ?zone\s*(?:[:=\t]|->)\s*([\w/+:-]+)",
    "zone_text": r"(?i)\b(?:time ?zone|times?(?: are)?(?: in)?)[\s:=(]+"
    rf"({UTC_OFFSET_PATTERN}|{ZONE_NAME_PATTERN}|{ZONE_ABBREVIATION_PATTERN})",
    "utc_offset_seconds": r"(?i)\butc.offset.seconds\s*[:=\t]\s*(-?\d+)",
    "clock": r"\bin (UTC)\b(?! ?[+-]\d)",
    "jma": r"(?m)^(JMA)$",
}


@dataclass(frozen=True)
class RawTable:
    """Named columns of unparsed values, with the text above and below them.

    The readers take a `template`: an empty instance that identifies the file, which they copy
    and fill.
    """

    filename: str
    """The file's name, for messages."""
    stem: str
    """The file's name without its suffixes."""
    header: list[str] = field(default_factory=list)
    raw_values: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Columns are labelled 0, 1, 2... in `header` order. The index is the file's line number."""
    worksheet_name: str = ""
    """The worksheet's name if the workbook has several, else empty."""
    preamble: str = ""
    """The lines above the header, with tabs between their fields."""
    footer: str = ""
    """The lines below the last dated row."""
    file_format: FileFormat | None = None
    """Set if the file's structure, and not its header, identifies the format."""
    diagnostics: tuple[Diagnostic, ...] = ()
    detected_encoding: str | None = None
    """The encoding of a text file that is not Unicode, unless the user specified it."""

    @property
    def label(self) -> str:
        """The file's name and the worksheet's, for messages."""
        return (
            f"{self.filename}, sheet {self.worksheet_name}"
            if self.worksheet_name
            else self.filename
        )

    def parse_metadata(self) -> dict[str, str]:
        """Return the site, coordinates and time zone in `preamble`. The last match of each wins."""
        metadata = {}
        for name, pattern in _METADATA_PATTERNS.items():
            for match in re.finditer(pattern, self.preamble):
                metadata[name] = match[1]
        return metadata

    def get_context_lines(self) -> list[str]:
        """Return the preamble's lines from last to first, the worksheet's name and the stem."""
        return [*reversed(self.preamble.splitlines()), self.worksheet_name, self.stem]
