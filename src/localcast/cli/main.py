"""The entry point. Commands import the Python API lazily, so that `--help` starts quickly."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import localcast
from localcast.cli import fetching, runs, steps
from localcast.cli.output import add_output_printing
from localcast.core.errors import InputError, LocalcastError
from localcast.core.formatting import replace_control_characters

EXIT_FAILURE, EXIT_INVALID_INPUT, EXIT_INTERRUPTED = 1, 2, 130
NO_PARTIAL_OUTPUT = "No existing output file was left partly written."

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
# The name of each function is the name of its command.
for command in (
    *(runs.demo, runs.run, runs.update),
    *(steps.inspect, steps.train, steps.forecast, steps.backtest, steps.compare),
):
    app.command()(add_output_printing(command))
app.command(context_settings=fetching.FETCH_CONTEXT_SETTINGS)(add_output_printing(fetching.fetch))


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"localcast {localcast.__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Temperature and rain forecasts from a site's own observations."""


def main() -> None:
    """Run a command. The exit status is 2 for invalid input or options, and 1 for a failure."""
    # Cyclic garbage collection of torch's objects, on import and at exit, costs half a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="localcast")
    except SystemExit as system_exit:
        if system_exit.code == EXIT_INTERRUPTED:
            print(f"Interrupted. {NO_PARTIAL_OUTPUT}", file=sys.stderr)
        raise
    except LocalcastError as error:
        message = replace_control_characters(error.format("cli"))
        if isinstance(error, OSError):
            # Like the operating system's messages, those of `ServiceError` have no final period.
            message = f"{message}. {NO_PARTIAL_OUTPUT}"
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(EXIT_INVALID_INPUT if isinstance(error, InputError) else EXIT_FAILURE)
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer sites or years, or a shorter --horizon.")
    except OSError as error:
        sys.exit(f"Error: {replace_control_characters(str(error))}. {NO_PARTIAL_OUTPUT}")
