"""The codes in `Provenance`, and the English that `reporting` gives them."""

import numpy as np
import pandas as pd
import pytest

from localcast.core.config import ReadOptions
from localcast.core.errors import InputError
from localcast.core.unit_basis import UnitBasis
from localcast.data.provenance import ColumnUse
from localcast.io.guidance.reader import read_guidance
from localcast.io.reader import read_observations
from localcast.reporting.messages.errors import render_diagnostic_errors
from localcast.reporting.messages.provenance_labels import COLUMN_USE_LABELS, get_unit_basis_label
from localcast.reporting.messages.style import MessageStyle
from localcast.reporting.text.observation_summary import build_observation_tables

DATES = pd.date_range("2024-01-01", periods=60)
VALUES = 10 + np.sin(np.arange(60))


def test_every_code_has_a_label():
    assert set(COLUMN_USE_LABELS) == set(ColumnUse)
    assert all(map(get_unit_basis_label, UnitBasis))


def test_columns_table_renders_uses_and_converted_units():
    pressure = np.r_[VALUES[:30] + 20, VALUES[30:] + 1000]
    table = pd.DataFrame({"date": DATES, "pressure": pressure, "remark": "dry", "not_read": VALUES})
    observations = read_observations(table, ReadOptions())
    columns = build_observation_tables(observations, MessageStyle("python"))["Columns"]
    assert list(columns["read as"]) == ["time", "pressure", "not used: no numbers", "not_read"]
    assert columns["why"][1] == "converted where the values are in inHg and hPa"


def test_impossible_guidance_unit_has_the_remedy_for_guidance():
    observations = read_observations(pd.DataFrame({"date": DATES, "tmax": VALUES}), ReadOptions())
    guidance = pd.DataFrame({"issue_time": DATES[:-1], "time": DATES[1:], "tmax (K)": VALUES[1:]})
    expected = r"impossible in K \(stated in the header\)\. State the unit in the header"
    with pytest.raises(InputError, match=expected), render_diagnostic_errors():
        read_guidance(guidance, observations)
