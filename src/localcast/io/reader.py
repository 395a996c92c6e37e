"""The reader of observations.

Station data passes through these stages: parsing, conversion to UTC, site naming, unit resolution,
de-accumulation, alignment to a time grid, and quality control. Grids have their own reader.
"""

import logging
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from localcast.core.config import ReadOptions
from localcast.core.diagnostics import Diagnostic
from localcast.core.errors import InputError
from localcast.core.options import Option
from localcast.core.variables import DAY, VARIABLES
from localcast.data.frequency import (
    CoarseFrequencyError,
    count_duplicate_rows,
    infer_frequency,
    validate_daily_frequency,
)
from localcast.data.in_memory import InMemoryObservations
from localcast.data.observations import ObservationDataset
from localcast.data.quality_control import flag_causal, flag_out_of_range, validate_extremes_order
from localcast.data.raw_observations import trim_empty_steps
from localcast.io.array_files import is_array_source
from localcast.io.column_aliases import get_header_key
from localcast.io.column_overrides import get_column_override, validate_column_overrides
from localcast.io.filenames import decode_filename
from localcast.io.grid_detection import make_mixed_sources_error
from localcast.io.gridded import reader as grid_reader
from localcast.io.inferred_schema import InferredSchema
from localcast.io.read_options import normalize_read_options
from localcast.io.tabular import files, reshape, station_merge
from localcast.io.tabular.alignment import align_to_time_grid, normalize_table_times
from localcast.io.tabular.columns import classification, metadata_columns, station_column
from localcast.io.tabular.columns.value_checks import check_missing_air_temperature
from localcast.io.tabular.custom_units import align_custom_units
from localcast.io.tabular.dayfirst import AmbiguousDateOrderError, DateFormatHints
from localcast.io.tabular.deaccumulation import deaccumulate_tables
from localcast.io.tabular.formats.registry import CANONICAL_FORMAT, DATA_KIND_COLUMN
from localcast.io.tabular.parsed_table import ParsedTable
from localcast.io.tabular.pivot import DUPLICATE_TOLERANCE
from localcast.io.tabular.raw_table import RawTable
from localcast.io.tabular.table_parser import parse_table
from localcast.io.tabular.table_provenance import build_table_provenance
from localcast.io.tabular.unit_resolution import resolve_units

logger = logging.getLogger(__name__)


def read_observations(source: Any, options: ReadOptions) -> ObservationDataset:
    """Read observations from a file, a directory, a DataFrame, a Dataset, or a list of these."""
    options = normalize_read_options(options)
    inputs = files.list_input_files(source)
    observations = _read_grid(inputs, options) or _read_stations(inputs, options)
    logger.info(
        "Read %d sites, %d steps of %s and the variables %s from %d inputs",
        len(observations.sites),
        len(observations.time),
        observations.step,
        observations.variables,
        len(inputs),
    )
    return observations


def _read_grid(inputs: list[files.InputFile], options: ReadOptions) -> ObservationDataset | None:
    """Read the array files and Datasets in `inputs` as a grid. None if they hold no grid."""
    array_items, table_inputs = [], []
    for source in inputs:
        if is_array_source(source.source):
            array_items.append(source.source)
        else:
            table_inputs.append(source)
    skipped = [
        decode_filename(source.source.name) for source in table_inputs if source.is_directory_member
    ]
    diagnostics = [Diagnostic("files_beside_grid_skipped", files=skipped)] if skipped else []
    gridded = grid_reader.read_grid(array_items, options, diagnostics) if array_items else None
    for source in table_inputs:
        if gridded and not source.is_directory_member:
            raise make_mixed_sources_error(
                str(source.source) if isinstance(source.source, Path) else "the table"
            )
    return gridded


def _read_stations(inputs: list[files.InputFile], options: ReadOptions) -> ObservationDataset:
    previous_schema, schema = InferredSchema.from_options(options), InferredSchema()
    raw_tables_by_file = files.read_raw_tables(inputs, options.encoding)
    tables = _parse_tables(raw_tables_by_file, options, previous_schema, schema)
    del raw_tables_by_file
    options = _apply_stated_day_end(options, tables)
    diagnostics = normalize_table_times(tables, options, previous_schema, schema)
    station_merge.apply_site_option(tables, options, previous_schema, schema)
    has_site_names = station_merge.assign_site_names(tables, options.site)
    station_column.apply_position_options(tables, options.position, options.elevation)
    schema.copy_model_entries(previous_schema)
    align_custom_units(tables, schema)
    if (diagnostic := check_missing_air_temperature(tables)) is not None:
        diagnostics.append(diagnostic)
    resolve_units(tables, options.units, previous_schema, schema)
    deaccumulate_tables(tables, options.accumulation, previous_schema, schema)
    raw = align_to_time_grid(tables, options, previous_schema, schema, diagnostics)
    logger.debug("Inferred schema: %s", schema)
    if any(table.file_format is not CANONICAL_FORMAT for table in tables):
        raw = trim_empty_steps(raw)
    if schema.day_first is not None and any(table.day_first is not None for table in tables):
        diagnostics.append(Diagnostic("date_order_used", day_first=schema.day_first))
    is_reanalysis = any(
        table.file_format.is_reanalysis or DATA_KIND_COLUMN in table.metadata for table in tables
    )
    if is_reanalysis:
        diagnostics.append(Diagnostic("station_values_from_model"))
    is_model_output = all(DATA_KIND_COLUMN in table.metadata for table in tables)
    if is_model_output:
        flags = flag_out_of_range(raw.values, raw.step)
    else:
        flags = flag_causal(raw.values, raw.provider_rejected, raw.step)
    validate_extremes_order(raw.values)
    return InMemoryObservations(
        values=raw.values,
        step=raw.step,
        timezone=schema.timezone,
        has_site_names=has_site_names,
        is_reanalysis=is_reanalysis,
        read_options=schema.store_in_options(options),
        paths=tuple(source.source for source in inputs if isinstance(source.source, Path)),
        grid=None,
        excluded_variables={},
        flags=flags,
        is_model_output=is_model_output,
        qc_log=raw.qc_log,
        provenance=build_table_provenance(tables, diagnostics),
    )


def _apply_stated_day_end(options: ReadOptions, tables: list[ParsedTable]) -> ReadOptions:
    """Return `options` with the `day_ends` that a clean table states, unless the user set it."""
    stated_values = (
        table.metadata.get(metadata_columns.DAY_ENDS_COLUMN)
        for table in tables
        if not table.is_sub_daily
    )
    day_ends = next(filter(None, stated_values), None)
    if day_ends and not options.day_ends:
        return normalize_read_options(replace(options, day_ends=day_ends))
    return options


def _parse_tables(
    raw_tables_by_file: list[list[RawTable]],
    options: ReadOptions,
    previous_schema: InferredSchema,
    schema: InferredSchema,
) -> list[ParsedTable]:
    """Parse each raw table, skipping those without dated numbers and a workbook's summaries."""
    _validate_options_against_files(raw_tables_by_file, options)
    file_count = len(raw_tables_by_file)
    variables = options.variables * file_count if len(options.variables) == 1 else options.variables
    if len(variables) != file_count:
        variables = ("",) * file_count
    pending = [
        (long_table, variable)
        for raw_tables, variable in zip(raw_tables_by_file, variables, strict=True)
        for raw_table in raw_tables
        for long_table in reshape.reshape_to_long(raw_table)
    ]
    schema.day_first = previous_schema.day_first if options.day_first is None else options.day_first
    results: dict[int, ParsedTable | InputError | None] = {}
    # A table with an ambiguous date order is retried after the others have determined the order.
    for _ in range(2):
        for index, (raw_table, variable) in enumerate(pending):
            if index in results and not isinstance(results[index], AmbiguousDateOrderError):
                continue
            try:
                results[index] = table = _parse_table(
                    raw_table, options, variable, schema.day_first
                )
            except InputError as error:
                results[index] = error
            else:
                if table and table.day_first is not None:
                    schema.day_first = table.day_first
    tables = [result for result in results.values() if isinstance(result, ParsedTable)]
    for index, result in results.items():
        raw_table = pending[index][0]
        if isinstance(result, InputError):
            siblings = [table for table in tables if table.raw_table.filename == raw_table.filename]
            if not (
                raw_table.worksheet_name and siblings and isinstance(result, CoarseFrequencyError)
            ):
                raise result
            siblings[0].diagnostics.append(
                Diagnostic("coarse_sheet_skipped", source=raw_table.label)
            )
        elif result is None and tables:
            tables[0].diagnostics.append(Diagnostic("empty_table_skipped", source=raw_table.label))
    if not tables:
        widest = max((item for item, _ in pending), key=lambda item: len(item.header))
        headers = ", ".join(filter(None, widest.header[:12])) or "none"
        raise InputError(
            f"{widest.label} holds no dated numbers. Check that it is the right file, and that it "
            f"has a header and a column of dates. Its columns are: {headers}."
        )
    return tables


def _parse_table(
    raw_table: RawTable, options: ReadOptions, variable: str, default_day_first: bool | None
) -> ParsedTable | None:
    """Parse `raw_table` and determine if it is sub-daily. None if it has no dated numbers."""
    custom_columns = InferredSchema.from_options(options).custom_columns
    roles = classification.classify_columns(
        raw_table, options.columns, variable or None, custom_columns
    )
    _check_header_encoding(raw_table, has_variables=bool(roles.variable_matches))
    if options.inferred_schema and roles.file_format is CANONICAL_FORMAT:
        # A mapping that was stored for another format must not remap a clean table's variables.
        columns = {
            name: target
            for name, target in options.columns.items()
            if get_header_key(name) not in VARIABLES
        }
        roles = classification.classify_columns(
            raw_table, columns, variable or None, custom_columns
        )
    table = parse_table(roles, DateFormatHints(options.day_first, default_day_first))
    if table is None or not any(np.isfinite(column.values).any() for column in table.columns):
        return None
    _validate_duplicate_rows(table)
    step = infer_frequency(table.sites.codes, table.times)
    logger.debug(
        "Parsed %s as %s: %d rows, step %s",
        raw_table.label,
        table.file_format.name,
        len(table.times),
        step,
    )
    if step is None:
        table.is_sub_daily = bool((table.times != table.times.astype("M8[D]")).any())
    else:
        table.is_sub_daily = step < DAY
    if not table.is_sub_daily:
        validate_daily_frequency(table.sites.codes, table.times.astype("M8[D]"), raw_table.label)
    return table


def _check_header_encoding(raw_table: RawTable, has_variables: bool = False) -> None:
    """Raise `InputError` if no column is a known variable and the header looks wrongly decoded."""
    header, encoding = " ".join(raw_table.header), raw_table.detected_encoding
    if encoding and not has_variables and re.search(r"[^\x00-\x7f]{3}", header):
        raise InputError(
            f'{raw_table.label} is not UTF-8, and as {encoding} its header reads "{header[:40]}". '
            "Give its encoding, as in ",
            Option("encoding", "gbk"),
            ", cp1251 or cp949.",
        )


def _validate_duplicate_rows(table: ParsedTable) -> None:
    """Raise `InputError` if most times have differing rows: those are other sites or hours."""
    if count_duplicate_rows(table.sites, table.times) <= max(10, 0.3 * len(table.times)):
        return
    order = np.lexsort((table.times, table.sites.codes))
    is_duplicate = np.diff(table.times[order]).astype(int) == 0
    is_duplicate &= np.diff(table.sites.codes[order]) == 0
    differs = np.any(
        [np.abs(np.diff(column.values[order])) > DUPLICATE_TOLERANCE for column in table.columns],
        axis=0,
    )
    is_conflict = is_duplicate & differs
    if is_conflict.sum() > max(10, 0.3 * is_duplicate.sum()):
        raise InputError(
            f"{table.raw_table.label} has several different rows for most times, such as "
            f"{table.times[order[1:][is_conflict][0]]}. Name the column that tells them apart, "
            "with ",
            Option("columns", {"name in file": "site"}),
            " or ",
            Option("columns", {"name in file": "hour"}),
            ".",
        )


def _validate_options_against_files(
    raw_tables_by_file: list[list[RawTable]], options: ReadOptions
) -> None:
    """Raise `InputError` for options that match no input, unless they were stored with a model."""
    if options.inferred_schema:
        return
    file_count = len(raw_tables_by_file)
    if len(options.variables) not in (0, 1, file_count):
        raise InputError(
            Option("variable"),
            f" is given {len(options.variables)} times for {file_count} file(s). "
            "Give it once for all, or once for each file in their order.",
        )
    if options.box or options.point:
        raise InputError(
            Option("box"),
            " and ",
            Option("point"),
            " select cells of a grid. Leave them out for stations.",
        )
    raw_tables = [raw_table for file_tables in raw_tables_by_file for raw_table in file_tables]
    if not all(map(str.isascii, options.columns)):
        for raw_table in raw_tables:
            has_match = any(get_column_override(name, options.columns) for name in raw_table.header)
            _check_header_encoding(raw_table, has_match)
    headers = [name for raw_table in raw_tables for name in raw_table.header]
    validate_column_overrides(options.columns, headers)
