"""The public `archive` function. It imports no model code."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from localcast.core.errors import InputError
from localcast.storage.archive import ARCHIVE_FILENAME, read_public_tables
from localcast.workflows.read import PathName


@dataclass(frozen=True, eq=False)
class Archived:
    """The tables of a run directory's archive, with their rows in insertion order."""

    forecasts: pd.DataFrame
    events: pd.DataFrame
    observations: pd.DataFrame
    guidance: pd.DataFrame
    issues: pd.DataFrame


def archive(folder: PathName) -> Archived:
    """Read the archive that `update` keeps in the run directory `folder`."""
    if not (Path(folder) / ARCHIVE_FILENAME).is_file():
        raise InputError(f"{folder} has no archive. `localcast update` starts one.")
    tables = read_public_tables(Path(folder))
    return Archived(
        forecasts=tables["forecasts"],
        events=tables["chances"],
        observations=tables["observations"],
        guidance=tables["guidance"],
        issues=tables["issues"],
    )
