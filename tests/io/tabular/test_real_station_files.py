"""Real downloads, which cannot be redistributed with the project."""

import shlex

import numpy as np
import pandas as pd
import pytest

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.io.reader import read_observations


def test_station_values_match_reference(shared_directory):
    expected = pd.read_csv(shared_directory / "data/expected.csv").fillna(
        {"options": "", "note": ""}
    )
    for row in expected[~expected["file"].str.startswith("era5/")].itertuples():
        flags = dict([shlex.split(row.options)]) if row.options else {}
        variables = tuple(filter(None, [flags.get("--variable")]))
        options = ReadOptions(timezone=flags.get("--timezone"), variables=variables)
        table = read_observations(shared_directory / "data" / row.file, options).to_pandas()
        if row.note.startswith("site "):
            table = table[table["site"] == row.note.removeprefix("site ")]
        value = table.loc[table["time"] == row.time, row.variable].item()
        np.testing.assert_allclose(value, row.value, atol=0.006, err_msg=row.file)


def test_quality_control_keeps_true_extremes_and_masks_false_ones(shared_directory):
    def read_valid_values(name):
        return read_observations(
            shared_directory / "data" / name, ReadOptions()
        ).get_causal_values()

    death_valley = read_observations(
        shared_directory / "data/stations/USC00042319.dly", ReadOptions()
    )
    assert death_valley.get_verification_values()["tmax"].max() == 54.4
    oakland = read_valid_values("stations/USW00023230_cdo.csv")
    assert oakland["tmax"].max() == pytest.approx(41.67, abs=0.01)
    assert oakland["tmin"].min() > -17
    assert read_valid_values("delhi/testset.csv")["temp"].max() < 48


@pytest.mark.parametrize(
    "name", ["kashmir/Srinagar.csv", "kashmir/Leh.csv", "formats/meteostat_delhi.csv"]
)
def test_biased_precipitation_is_unusable(shared_directory, name):
    assert (
        "precip"
        in read_observations(
            shared_directory / "data" / name, ReadOptions()
        ).find_unusable_variables()
    )


def test_monthly_summaries_are_rejected(shared_directory):
    with pytest.raises(InputError, match="monthly"):
        read_observations(shared_directory / "data/formats/noaa_monthly.csv", ReadOptions())


def test_benchmark_data_has_few_masked_values(shared_directory):
    for path in (shared_directory / "benchmark/tasks").glob("*.parquet"):
        if "guidance" not in path.name:
            observations = read_observations(path, ReadOptions())
            masked_counts = (
                observations.raw_values.count() - observations.get_verification_values().count()
            )
            assert masked_counts.to_dataarray().sum() <= 2, path.name
            assert observations.get_training_values().equals(observations.get_causal_values())


def test_isd_synop_totals_are_deaccumulated(shared_directory):
    path = shared_directory / "data/kashmir/isd_full_42027099999_srinagar_2024.csv"
    table = read_observations(path, ReadOptions()).to_pandas().set_index("time")
    assert table["temp"]["2024-01-01 00:00"] == -2.2
    # The totals since 03 UTC are 0.2, 1, 2, 2, 2, 3, 3 and 6 mm.
    amounts = table["precip"]["2024-02-03 06:00":"2024-02-04 03:00"]
    assert amounts.tolist() == [0.2, 0.8, 1, 0, 0, 1, 0, 3]


@pytest.mark.parametrize("name", ["isd_42056099999_jammu", "isd_42705399999_leh"])
def test_sparse_early_years_are_not_detected_as_fahrenheit(shared_directory, name):
    table = read_observations(
        shared_directory / f"data/kashmir/{name}.csv", ReadOptions()
    ).to_pandas()
    assert table["temp"].dropna().iloc[0] == {"jammu": 25.4, "leh": 23}[name.rpartition("_")[2]]
