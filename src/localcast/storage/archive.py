"""The append-only SQLite archive of received observations and guidance, and issued forecasts."""

import io
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from localcast.core.errors import (
    InputError,
    ResourceError,
    make_permission_error,
    make_version_error,
)
from localcast.inference.request import DECILES
from localcast.storage.archive_migration import add_event_identifiers

logger = logging.getLogger(__name__)

RevisionValidator = Callable[[pd.DataFrame], None]

ARCHIVE_FILENAME = "archive.sqlite"
ARCHIVE_FORMAT_VERSION = 2
MIGRATIONS = {1: add_event_identifiers}
"""By format version, the function that migrates an archive to the next version."""
LOCK_TIMEOUT_SECONDS = 60
MIN_PARQUET_ROWS = 10_000
"""A batch of at least this many rows is stored as a Parquet blob: much smaller, and faster."""
REVISION_TOLERANCE = 1e-4
"""A value within this absolute difference of the archived one is not a revision."""
DECILE_COLUMNS = [f"q{100 * level:.0f}" for level in DECILES]
KEY_COLUMNS = {
    "observations": ["site", "time", "variable"],
    "guidance": ["site", "issue_time", "time", "variable"],
    "places": ["site", "variable"],
}
"""The key of each table of received values. A later row with the same key is a revision."""
FLOAT_COLUMNS = {
    "forecasts": ["mean", *DECILE_COLUMNS, "wet_probability", "guided"],
    "chances": ["probability", "usual"],
}
"""The float columns of each table of issued forecasts."""
PUBLIC_COLUMNS = {name: [*keys, "value", "received"] for name, keys in KEY_COLUMNS.items()} | {
    "forecasts": [
        *("site", "issue_time", "lead", "time", "variable", "system"),
        *FLOAT_COLUMNS["forecasts"],
        "last_observation",
    ],
    "chances": ["site", "issue_time", "event", "meaning", "lead", *FLOAT_COLUMNS["chances"]],
    "issues": ["issue_time", "issued", "learned_through"],
}
"""The columns that every format has, and that `localcast.archive` returns."""
TABLE_COLUMNS = PUBLIC_COLUMNS | {"chances": [*PUBLIC_COLUMNS["chances"], "event_id"]}
TIME_COLUMNS = {"time", "issue_time", "received", "issued", "last_observation", "learned_through"}
SCHEMA_STATEMENTS = [
    *(f"CREATE TABLE {name} ({', '.join(columns)})" for name, columns in TABLE_COLUMNS.items()),
    *(f"CREATE INDEX {name}_by_issue ON {name} (issue_time)" for name in FLOAT_COLUMNS),
    "CREATE UNIQUE INDEX issued_once ON issues (issue_time)",
    "CREATE TABLE bulk (name, after_row, parquet)",
    "CREATE TABLE state (name PRIMARY KEY, content)",
    f"PRAGMA user_version = {ARCHIVE_FORMAT_VERSION}",
]


@dataclass(frozen=True)
class Archive:
    """An archive connection with one open transaction."""

    connection: sqlite3.Connection

    def read_table(
        self,
        table: str,
        since: pd.Timestamp | None = None,
        time_column: str = "time",
        column_names: Sequence[str] = (),
    ) -> pd.DataFrame:
        """Return the rows of `table` in insertion order, including those in Parquet blobs.

        If `since` is given, only the rows whose `time_column` is at least `since` are returned.
        By default, `column_names` is all of the current format's columns.
        """
        column_names = column_names or TABLE_COLUMNS[table]
        time_filter = "" if since is None else f"AND {time_column} >= '{since:%Y-%m-%dT%H:%M:%S}'"
        row_query = (
            f"SELECT {', '.join(column_names)} FROM {table} "
            f"WHERE rowid > ? AND rowid <= ? {time_filter} ORDER BY rowid"
        )
        dtypes = dict.fromkeys(TIME_COLUMNS, "M8[s]")
        dtypes |= dict.fromkeys(FLOAT_COLUMNS.get(table, ["value"]), "f8")

        def read_row_range(after_row_id: int, last_row_id: float) -> pd.DataFrame:
            records = self.connection.execute(row_query, [after_row_id, last_row_id]).fetchall()
            columns = np.array(records, object).reshape(-1, len(column_names)).T
            return pd.DataFrame(
                {
                    name: values.astype(dtypes.get(name, "O"))
                    for name, values in zip(column_names, columns, strict=True)
                }
            ).infer_objects()

        batches, previous_row_id = [], 0
        blob_query = "SELECT after_row, parquet FROM bulk WHERE name = ? ORDER BY rowid"
        blob_filters = None if since is None else [(time_column, ">=", since)]
        for row_id, blob in self.connection.execute(blob_query, [table]).fetchall():
            batches.append(read_row_range(previous_row_id, row_id))
            batches.append(
                pd.read_parquet(io.BytesIO(blob), columns=list(column_names), filters=blob_filters)
            )
            previous_row_id = row_id
        batches.append(read_row_range(previous_row_id, np.inf))
        non_empty_batches = [batch for batch in batches if len(batch)]
        rows = pd.concat(non_empty_batches or batches[-1:], ignore_index=True)
        return rows.astype(dict.fromkeys(TIME_COLUMNS.intersection(column_names), "M8[s]"))

    def read_latest_pivoted(self, table: str, since: pd.Timestamp | None = None) -> pd.DataFrame:
        """Return the latest revision of each received value, with one column per variable."""
        rows = self.read_table(table, since)
        # This is several times faster than `pivot`, which matters for a whole station network.
        groups = rows.groupby(KEY_COLUMNS[table][:-1])
        index = groups.size().index
        column_indices, variables = pd.factorize(rows["variable"], sort=True)
        values = np.full((len(index), len(variables)), np.nan)
        # For a repeated index, NumPy keeps the last assignment, which is the latest revision.
        values[groups.ngroup(), column_indices] = rows["value"]
        return pd.DataFrame(values, index, variables)

    def insert_revisions(
        self,
        table: str,
        values: pd.DataFrame,
        received_time: pd.Timestamp,
        validate: RevisionValidator | None = None,
    ) -> int:
        """Insert the rows of `values` that are new or changed, and return their count.

        If the archive has rows for their period, `validate` is first called with `values` and the
        archived value of each row in the column `value_archived`.
        """
        if values.empty:
            return 0
        keys = KEY_COLUMNS[table]
        values = values.astype(dict.fromkeys(TIME_COLUMNS.intersection(keys), "M8[s]"))
        archived = self.read_table(table, values["time"].min() if "time" in keys else None)
        archived = archived.drop_duplicates(keys, keep="last")
        if len(archived):
            values = values.merge(archived, "left", keys, suffixes=("", "_archived"))
            if validate:
                validate(values)
            is_unchanged = np.isclose(
                values["value"], values["value_archived"], 0, REVISION_TOLERANCE, equal_nan=True
            )
            values = values[~is_unchanged]
        rows = values.assign(received=received_time)[TABLE_COLUMNS[table]]
        if len(rows) < MIN_PARQUET_ROWS:
            self.insert_rows(table, rows)
        else:
            blob = rows.astype({"site": "str", "variable": "str"}).to_parquet(index=False)
            last_row_query = f"SELECT coalesce(max(rowid), 0) FROM {table}"
            self.connection.execute(
                f"INSERT INTO bulk VALUES (?, ({last_row_query}), ?)", [table, blob]
            )
        logger.debug("Inserted %d new or revised rows into %s.", len(rows), table)
        return len(rows)

    def insert_rows(self, table: str, rows: pd.DataFrame) -> None:
        """Append `rows` to `table`, with times as ISO 8601 text and missing values as NULL."""
        columns = []
        for name, values in rows.reindex(columns=TABLE_COLUMNS[table]).items():
            is_time = name in TIME_COLUMNS
            encoded = np.datetime_as_string(values.to_numpy("M8[s]")) if is_time else values
            columns.append(
                pd.Series(encoded, values.index, object).where(values.notna(), None).tolist()
            )
        placeholders = ", ".join("?" * len(columns))
        self.connection.executemany(
            f"INSERT INTO {table} VALUES ({placeholders})", zip(*columns, strict=True)
        )

    def get_last_row_ids(self) -> list[int]:
        """Return the last row id of each data table. The result changes with every insertion."""
        return [
            self.connection.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0]
            for table in [*TABLE_COLUMNS, "bulk"]
        ]

    def get_state(self, name: str) -> bytes | None:
        """Return the entry `name` of the key-value state that persists between updates, or None."""
        row = self.connection.execute("SELECT content FROM state WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set_state(self, name: str, content: bytes) -> None:
        """Store `content` as the state entry `name`. An unchanged value causes no write."""
        if self.get_state(name) != content:
            self.connection.execute("REPLACE INTO state VALUES (?, ?)", [name, content])


@contextmanager
def open_archive(directory: Path) -> Iterator[Archive]:
    """Open, create or migrate the archive in `directory`.

    All changes, including a migration, are one transaction that commits on success only.
    """
    path = directory / ARCHIVE_FILENAME
    with _open_transaction(path) as connection:
        if stored_version := _read_format_version(connection, path):
            for version in range(stored_version, ARCHIVE_FORMAT_VERSION):
                logger.info("Migrating %s from format %d to %d.", path, version, version + 1)
                MIGRATIONS[version](connection)
                connection.execute(f"PRAGMA user_version = {version + 1}")
        else:
            _create_schema(connection)
        yield Archive(connection)


def read_public_tables(directory: Path) -> dict[str, pd.DataFrame]:
    """Return the `PUBLIC_COLUMNS` of each table of the archive in `directory`, without writing."""
    path = directory / ARCHIVE_FILENAME
    with _open_transaction(path) as connection:
        if _read_format_version(connection, path):
            return _read_public_columns(Archive(connection))
    # A failed first update leaves a database without tables.
    with closing(sqlite3.connect(":memory:")) as connection:
        _create_schema(connection)
        return _read_public_columns(Archive(connection))


def _read_public_columns(archive: Archive) -> dict[str, pd.DataFrame]:
    return {
        table: archive.read_table(table, column_names=column_names)
        for table, column_names in PUBLIC_COLUMNS.items()
    }


@contextmanager
def _open_transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection whose transaction commits on success, and translate SQLite's errors."""
    try:
        with closing(
            sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
        ) as connection:
            connection.execute("BEGIN")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.OperationalError as error:
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            raise make_permission_error(
                path, "change" if os.access(path, os.R_OK) else "read"
            ) from error
        # The low byte of an extended result code is its primary code.
        if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
            raise ResourceError(
                f"{path} is locked by another process. Close it there, and try again."
            ) from error
        raise OSError(f"{path} cannot be used: {error}") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def _read_format_version(connection: sqlite3.Connection, path: Path) -> int:
    """Return the version, or 0 for an empty database. Reject a newer or a foreign database."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > ARCHIVE_FORMAT_VERSION:
        raise make_version_error(str(path), version, ARCHIVE_FORMAT_VERSION)
    is_empty = not connection.execute("SELECT * FROM sqlite_master").fetchone()
    if version < 0 or not (version or is_empty):
        raise InputError(f"{path} is not localcast's archive. Move it away.")
    return int(version)


def _create_schema(connection: sqlite3.Connection) -> None:
    for statement in SCHEMA_STATEMENTS:
        connection.execute(statement)
