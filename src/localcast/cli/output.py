"""The output of a command: formatted text, or one JSON object with `--json`."""

import json
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

from typer import Option

from localcast.cli.signatures import CommandFunction, append_option

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object, for scripts.")]


@dataclass(frozen=True)
class CommandOutput:
    """The text and JSON forms of a command's result."""

    text_sections: list[str]
    json_fields: dict[str, Any]
    """The values may be JSON data, paths, diagnostics or DataFrames."""


def add_output_printing(command: CommandFunction) -> CommandFunction:
    """Add `--json` to `command`, and print the `CommandOutput` that it returns."""

    @wraps(command)
    def wrapper(as_json: bool, **arguments: Any) -> None:
        from localcast.api.context import open_default_context

        # This bar covers importing, reading and writing, which report no progress of their own.
        with (
            open_default_context() as context,
            context.progress.track_task("Working", indeterminate=True),
        ):
            output: CommandOutput = command(**arguments)
        if as_json:
            print(json.dumps(output.json_fields, default=_encode_json_value), flush=True)
        else:
            print("\n\n".join(output.text_sections), flush=True)

    return append_option(wrapper, "as_json", JsonFlag, False)


def _encode_json_value(value: Any) -> Any:
    """Encode a DataFrame as records with ISO 8601 times and null for NaN, and a path as text."""
    if hasattr(value, "to_json"):
        return json.loads(value.to_json(orient="records", date_format="iso", date_unit="s"))
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return str(value)
