"""References to user options in messages, spelled for Python or for the command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Interface = Literal["python", "cli"]

_REPEATABLE_FLAGS = {"columns": "--column", "units": "--unit", "events": "--event"}


@dataclass(frozen=True)
class Option:
    """A keyword argument of the Python API, with an optional example or received value.

    `Option("units", {"tmax": "degF"})` is `units={'tmax': 'degF'}` in Python and
    `--unit tmax=degF` on the command line.
    """

    name: str
    value: object = None

    def format(self, interface: Interface) -> str:
        """Return the option as a user of `interface` types it."""
        if interface == "python":
            return f"`{self.name}`" if self.value is None else f"{self.name}={self.value!r}"
        flag = _REPEATABLE_FLAGS.get(self.name, "--" + self.name.replace("_", "-"))
        if self.name == "day_first" and self.value is False:
            return "--month-first"
        if self.value is None or self.value is True:
            return flag
        if isinstance(self.value, Mapping):
            arguments = [f"{key}={value}" for key, value in self.value.items()]
        elif isinstance(self.value, list | tuple):
            arguments = [",".join(map(str, self.value))]
        else:
            arguments = [str(self.value)]
        return " ".join(
            f'{flag} "{text}"' if " " in text else f"{flag} {text}" for text in arguments
        )
