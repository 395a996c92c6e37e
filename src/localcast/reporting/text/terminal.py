"""Plain-text paragraphs and tables. It imports no model code, so that `inspect` starts quickly."""

import re
import sys
import textwrap
from collections.abc import Iterable
from io import StringIO
from shutil import get_terminal_size
from typing import NamedTuple

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from localcast.core.formatting import replace_control_characters
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import (
    build_observation_tables,
    format_observation_summary,
)

HEADER_RULE_BOX = box.Box("    \n    \n -  \n    \n    \n    \n    \n    \n", ascii=True)
HEADING_LINE_BREAK = re.compile(r" (?=\(|of rain|alarms)")
"""Long headings over short numbers are broken here, to keep the table narrow."""
MAX_PARAGRAPH_WIDTH = 100


class TitledTable(NamedTuple):
    """A table of formatted values, with the arguments of `render_table`."""

    title: str
    frame: pd.DataFrame
    is_numeric: bool = True
    label_column_count: int = 1


OutputSection = TitledTable | list[str]
"""One section of terminal or notebook output: a table, or a list of paragraphs."""


def render_text_sections(sections: Iterable[OutputSection]) -> str:
    """Render the non-empty `sections`, separated by blank lines."""
    return "\n\n".join(filter(None, map(_render_section, sections)))


def _render_section(section: OutputSection) -> str:
    if isinstance(section, TitledTable):
        return render_table(
            section.title, section.frame, section.is_numeric, section.label_column_count
        )
    return render_paragraphs(filter(None, section))


def render_paragraphs(texts: Iterable[str]) -> str:
    """Start each text on a new line. Lines are wrapped only if stdout is a terminal."""
    is_terminal = sys.stdout and sys.stdout.isatty()
    width = min(get_terminal_size().columns, MAX_PARAGRAPH_WIDTH) if is_terminal else sys.maxsize
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(replace_control_characters(text)) for text in texts)


def render_table(
    title: str, frame: pd.DataFrame, is_numeric: bool = True, label_column_count: int = 1
) -> str:
    """Render `frame` below `title`.

    If `is_numeric`, the columns after the first `label_column_count` are right-aligned, and no row
    is wrapped to the terminal's width.
    """
    table = Table(box=HEADER_RULE_BOX, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(frame.columns):
        heading = "\n".join(map(replace_control_characters, str(column).split("\n")))
        if is_numeric and index >= label_column_count:
            heading = HEADING_LINE_BREAK.sub("\n", heading, count=1)
            table.add_column(Text(heading), justify="right", overflow="fold")
        else:
            table.add_column(Text(heading), justify="left", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*(Text(replace_control_characters(str(value))) for value in row))
    width = 10_000 if is_numeric else get_terminal_size((160, 0)).columns
    output = StringIO()
    Console(file=output, width=width, color_system=None, force_jupyter=False).print(table)
    return "\n".join(
        [replace_control_characters(title), *map(str.rstrip, output.getvalue().splitlines())]
    )


def build_inspection_sections(
    observations: ObservationDataset, style: MessageStyle
) -> list[OutputSection]:
    """Return the tables and the summary that describe how `observations` were read."""
    tables = [
        TitledTable(title, frame, is_numeric=False)
        for title, frame in build_observation_tables(observations, style).items()
    ]
    return [*tables, format_observation_summary(observations, style)]


def describe_inputs(
    observations: ObservationDataset, guidance: GuidanceDataset | None, style: MessageStyle
) -> list[str]:
    """Return the sentences on how the observations and the guidance were read."""
    return [
        *format_observation_summary(observations, style),
        *format_diagnostics(guidance.diagnostics if guidance else (), style),
    ]
