"""The text and JSON of `inspect` and `fetch`, and the parts that other commands share.

This module imports no model code.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from localcast.cli.output import CommandOutput
from localcast.core.diagnostics import Diagnostic
from localcast.data.guidance import GuidanceDataset
from localcast.data.observations import ObservationDataset
from localcast.reporting.messages.renderer import format_diagnostics
from localcast.reporting.messages.style import CLI_STYLE
from localcast.reporting.text import terminal
from localcast.reporting.text.observation_summary import (
    build_observation_tables,
    format_observation_summary,
)

if TYPE_CHECKING:
    from localcast.workflows.fetch import FetchResult


def build_diagnostic_fields(
    notes: Sequence[Diagnostic], others: Sequence[Diagnostic] = ()
) -> dict[str, Any]:
    """Return the JSON fields `notes`, as text, and `diagnostics`: `notes` and then any `others`."""
    return {
        "notes": format_diagnostics(notes, CLI_STYLE),
        "diagnostics": [*notes, *(item for item in others if item not in notes)],
    }


def render_input_summary(observations: ObservationDataset, guidance: GuidanceDataset | None) -> str:
    """Return the paragraphs on how the observations and the guidance were read."""
    return terminal.render_paragraphs(terminal.describe_inputs(observations, guidance, CLI_STYLE))


def build_inspect_output(observations: ObservationDataset) -> CommandOutput:
    """Return the output of the command `inspect`."""
    tables = build_observation_tables(observations, CLI_STYLE)
    fields = {
        "variables": observations.variables,
        **{title.lower().replace(" ", "_"): rows for title, rows in tables.items()},
        "notes": format_observation_summary(observations, CLI_STYLE),
        "diagnostics": observations.diagnostics,
    }
    sections = terminal.build_inspection_sections(observations, CLI_STYLE)
    return CommandOutput([terminal.render_text_sections(sections)], fields)


def build_fetch_output(result: "FetchResult", out: Path, guidance: Path | None) -> CommandOutput:
    """Return the output of the command `fetch`, which wrote the files `out` and `guidance`."""
    fields: dict[str, Any] = {"origin": vars(result.spec), "out": out, "guidance": guidance}
    fields |= build_diagnostic_fields(result.diagnostics)
    return CommandOutput([terminal.render_paragraphs(fields["notes"])], fields)
