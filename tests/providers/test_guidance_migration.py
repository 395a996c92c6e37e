"""Archives whose guidance an earlier release fetched."""

import json
from dataclasses import asdict, replace
from unittest import mock

import pandas as pd
import pytest
from mock_services import DAY, HOUR

from localcast.api.facade import unwrap_facade
from localcast.api.fetching import fetch
from localcast.io.guidance.reader import read_guidance
from localcast.providers import open_meteo_guidance
from localcast.providers.fetch_spec import FetchSpec
from localcast.storage import archive, run_config
from localcast.storage.guidance_migration import migrate_fetched_guidance
from localcast.workflows.operations import archive_conversion

FETCH_SPEC = FetchSpec("open-meteo", "home", 34.0, 75.0)


def fetch_table(spec, start):
    fetched = fetch(spec, start=start, guidance=True)
    return read_guidance(fetched.guidance, unwrap_facade(fetched.observations)).mean_table


def fetch_former_table(spec, start):
    with (
        mock.patch.object(
            open_meteo_guidance, "compute_availability_offset", return_value=6 * HOUR
        ),
        mock.patch.object(
            open_meteo_guidance,
            "NATIVE_CLOUD_COVER_START",
            open_meteo_guidance.GUIDANCE_ARCHIVE_START,
        ),
    ):
        return fetch_table(spec, start)


def migrate_table(directory, table, stored_config, now):
    with archive.open_archive(directory) as opened_archive:
        opened_archive.insert_revisions(
            "guidance", archive_conversion.convert_guidance_to_rows(table), now
        )
        opened_archive.set_state("run", b"checksum")
        original = opened_archive.read_table("guidance")
        migrate_fetched_guidance(opened_archive, stored_config, now)
        pd.testing.assert_frame_equal(
            opened_archive.read_table("guidance")[: len(original)], original
        )
        return archive_conversion.read_archived_guidance(
            opened_archive, None, pd.Timedelta("1h")
        ).mean_table[table.columns]


def assert_tables_equal(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-3)


@pytest.mark.parametrize("step", ["1h", "3h"])
def test_migrated_archive_equals_a_new_fetch(services, tmp_path, step):
    services.now += pd.Timedelta("20min")
    spec = replace(FETCH_SPEC, step=step)
    former = fetch_former_table(spec, "2025-03-01")
    migrated = migrate_table(tmp_path, former, run_config.RunConfig(spec), services.now)
    expected = fetch_table(spec, "2025-03-01")
    # The issue step of the current forecast is the same in both.
    assert_tables_equal(
        *(
            table[table["issue_time"] < "2025-03-10 08:00"].reset_index(drop=True)
            for table in (migrated, expected)
        )
    )
    newest = [
        table[table["issue_time"] == former["issue_time"].max()] for table in (migrated, former)
    ]
    assert_tables_equal(*(table.reset_index(drop=True) for table in newest))
    assert migrated["issue_time"].max() == former["issue_time"].max()


def test_former_cloud_cover_is_retracted(services, tmp_path):
    services.now = pd.Timestamp("2025-12-01 07:00")
    former = fetch_former_table(FETCH_SPEC, "2025-11-15")
    migrated = migrate_table(tmp_path, former, run_config.RunConfig(FETCH_SPEC), services.now)
    assert list(migrated["cloud_cover"].isna()) == list(former["issue_time"] < "2025-11-22")
    assert_tables_equal(migrated.drop(columns="cloud_cover"), former.drop(columns="cloud_cover"))


def test_current_issue_times_and_user_supplied_guidance_are_unchanged(services, tmp_path):
    spec, start = replace(FETCH_SPEC, step="1h"), services.now - 9 * DAY
    current, former = fetch_table(spec, start), fetch_former_table(spec, start)
    cases = [
        (current, run_config.RunConfig(spec)),
        (former, run_config.RunConfig(spec, guidance=("runs.csv",))),
        (former.drop(columns="dewpoint"), run_config.RunConfig(spec)),
    ]
    for index, (table, stored_config) in enumerate(cases):
        (directory := tmp_path / str(index)).mkdir()
        assert_tables_equal(migrate_table(directory, table, stored_config, services.now), table)


def test_run_config_of_format_1_loads_its_fetch_spec(tmp_path):
    stored_fields = asdict(FETCH_SPEC)
    del stored_fields["precip_day_ends"]
    (tmp_path / run_config.CONFIG_FILENAME).write_text(
        json.dumps({"format_version": 1, "origin": stored_fields})
    )
    assert run_config.read_run_config(tmp_path).origin == FETCH_SPEC
