"""Decorators that add shared options to the signature from which Typer builds a command."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from localcast.cli.options import Kwargs, SchedulerOption

CommandFunction = Callable[..., Any]


def add_option_groups(
    **groups: Callable[..., Kwargs],
) -> Callable[[CommandFunction], CommandFunction]:
    """Replace each named parameter of a command with the options of the corresponding group.

    A group is a function whose parameters are Typer options. The command receives its return value
    in that parameter.
    """

    def decorator(command: CommandFunction) -> CommandFunction:
        group_options = {
            name: inspect.signature(collect).parameters for name, collect in groups.items()
        }

        @wraps(command)
        def wrapper(**arguments: Any) -> Any:
            for name, collect in groups.items():
                values = {option: arguments.pop(option) for option in group_options[name]}
                arguments[name] = collect(**values)
            return command(**arguments)

        parameters = dict(inspect.signature(command).parameters)
        for name, option_parameters in group_options.items():
            del parameters[name]
            parameters |= option_parameters
        return _set_signature(wrapper, list(parameters.values()))

    return decorator


def add_scheduler_option(command: CommandFunction) -> CommandFunction:
    """Add `--scheduler` to `command`, and keep a Dask client connected while it runs."""

    @wraps(command)
    def wrapper(scheduler: str | None, **arguments: Any) -> Any:
        from localcast.core.dask_cluster import use_dask_scheduler

        with use_dask_scheduler(scheduler):
            return command(**arguments)

    return append_option(wrapper, "scheduler", SchedulerOption, None)


def append_option(
    wrapper: CommandFunction, name: str, annotation: Any, default: Any
) -> CommandFunction:
    """Append the option `name` to the signature that `wrapper` took from its command."""
    kind = inspect.Parameter.KEYWORD_ONLY
    option = inspect.Parameter(name, kind, default=default, annotation=annotation)
    return _set_signature(wrapper, [*inspect.signature(wrapper).parameters.values(), option])


def _set_signature(command: Any, parameters: list[inspect.Parameter]) -> CommandFunction:
    """Declare `parameters` on `command` as keyword-only, so that their order is unconstrained."""
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    command.__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
