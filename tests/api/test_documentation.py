"""The documentation's examples run and its links resolve."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest
import weather
from paths import DOCS_DIRECTORY, REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted(DOCS_DIRECTORY.glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (REPOSITORY_ROOT / page).read_text("utf-8"))


@pytest.fixture(autouse=True)
def example_files(run_cli, short_training):
    record = pd.read_csv(files("localcast") / "data" / "seattle.csv", parse_dates=["time"])[-500:]
    record[:-1].to_csv("station.csv", index=False)
    record[-1:].to_csv("today.csv", index=False)
    weather.make_guidance(record[["site", "time", "tmax", "precip"]]).to_csv(
        "runs.csv", index=False
    )


@pytest.mark.parametrize(
    ("page", "row_count"),
    [("usage", 5 * 3), ("events", 1000 * 7), ("guidance", 7 * 3), ("daily", 7 * 3)],
)
def test_docs_python_examples_run(page, row_count):
    namespace = {}
    exec(extract_code_blocks(f"docs/{page}.md", "python")[0], namespace)
    assert len(namespace["table"]) == row_count


def test_readme_python_example_runs(capsys):
    exec(extract_code_blocks("README.md", "python")[0], {})
    assert "Persistence" in capsys.readouterr().out


def test_station_tutorial_runs(run_cli):
    lines = "".join(extract_code_blocks("docs/tutorial.md", "sh")).splitlines()
    assert [run_cli(*shlex.split(line)[1:])[0] for line in lines] == [0] * 6
    assert Path("station/archive.sqlite").exists()


def test_links_resolve_to_file_and_heading():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.is_file(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                slugs = [
                    re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                    for heading in headings
                ]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"


def test_grid_tutorial_runs(run_cli):
    Path("era5").mkdir()
    weather.make_gridded_observations(days=200).to_netcdf("era5/2015.nc")
    lines = "".join(extract_code_blocks("docs/grids.md", "sh")).splitlines()
    assert [run_cli(*shlex.split(line)[1:])[0] for line in lines] == [0] * 3
    assert Path("kashmir/forecast.nc").exists()
