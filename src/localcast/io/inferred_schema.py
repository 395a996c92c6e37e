"""The conventions that were inferred from one file, stored with a model for reading later files."""

from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import field

from localcast.core.config import ReadOptions
from localcast.core.schema import NonNegativeInt


class InferredSchema(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The conventions of a long file, for a later one of the same format that is too short to tell.

    Columns are keyed by `FileFormat.schema_key` and full header, so no entry applies to another
    format or to a column that states another unit.

    `ReadOptions.inferred_schema` and model.json hold the stored form, whose keys must not change:
    a renamed field keeps its key with `field(name=...)`. An absent key takes its default.
    """

    unstated_units: dict[str, str] = field(default_factory=dict, name="units")
    """The units of the columns that state none."""
    unit_overrides: dict[str, str] = field(default_factory=dict, name="corrections")
    """The units with which the user overrode a stated one."""
    user_unit_columns: list[str] = field(default_factory=list, name="given_units")
    """The columns for which the user gave a unit, which then applies to all their rows."""
    station_pressure_columns: list[str] = field(default_factory=list, name="station_pressures")
    """The columns named as plain pressure that hold station pressure."""
    accumulations: dict[str, str] = field(default_factory=dict)
    """The inferred convention of each precipitation column, as a value of `accumulation`."""
    declared_accumulations: dict[str, str] = field(default_factory=dict)
    """The conventions that the user gave."""
    guidance_accumulations: dict[str, str] = field(default_factory=dict)
    """The conventions of the guidance on which a model was trained."""
    custom_columns: list[str] = field(default_factory=list)
    """The columns that a stored model uses as custom variables, even if they match an alias."""
    custom_guidance_columns: list[str] = field(default_factory=list)
    """The same for its guidance."""
    custom_units: dict[str, str] = field(default_factory=dict)
    """The stated unit of each custom column."""
    day_first: bool | None = None
    """The order of day and month in ambiguous dates."""
    step_seconds: NonNegativeInt | None = None
    """The step to which reports are aligned, before any daily resampling."""
    report_interval_seconds: NonNegativeInt | None = field(default=None, name="reports_seconds")
    """The typical interval between sub-daily reports."""
    timezone: str | None = None
    """The zone of local times and of day boundaries. None means UTC."""
    ignores_daylight_saving: bool = field(default=False, name="standard_time")
    """True if the file's timestamps ignored daylight saving time."""
    is_clean_table_local: bool = field(default=False, name="local_clean_table")
    """True if a table with the clean table's header was in local time."""
    renamed_site: str | None = field(default=None, name="renamed")
    """The name in the data of the one station that the `site` option renamed."""

    @classmethod
    def from_options(cls, options: ReadOptions) -> Self:
        """Return the schema that `options` carry, which is empty for a first file."""
        return msgspec.convert(options.inferred_schema, cls)

    def copy_model_entries(self, previous_schema: Self) -> None:
        """Copy the entries that describe a model's training, which no later file changes."""
        self.custom_units = dict(previous_schema.custom_units)
        self.custom_columns = previous_schema.custom_columns
        self.custom_guidance_columns = previous_schema.custom_guidance_columns
        self.guidance_accumulations = previous_schema.guidance_accumulations

    def store_in_options(self, options: ReadOptions) -> ReadOptions:
        """Return the options for later files: `options` with this schema, less per-file options.

        Units and date order move into the schema, where what a file states takes precedence.
        """
        return replace(
            options,
            units={},
            day_first=None,
            accumulation=None,
            position=None,
            elevation=None,
            inferred_schema=msgspec.to_builtins(self, enc_hook=np.generic.item),
        )


def validate_inferred_schema(content: dict[str, Any]) -> None:
    """Raise ValueError if the stored form `content` has an unknown key or an invalid value."""
    try:
        msgspec.convert(content, InferredSchema)
    except msgspec.ValidationError as error:
        raise ValueError(f"inferred_schema is invalid: {error}") from error
