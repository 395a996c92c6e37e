"""Tests of the HTML report in Chromium, the text summary and the notebook representations."""

import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest
import weather
import xarray as xr
from playwright.sync_api import sync_playwright

import localcast
from localcast.reporting.display_options import DisplayOptions
from localcast.reporting.html.site_skill import build_skill_tables
from localcast.reporting.plots.observation_chart import plot_observations
from localcast.reporting.site_forecast import SiteForecast
from localcast.reporting.text_summary import summarize_site_forecast

MARKUP_SITE_NAME = "<script>alert(1)</script>"
CHROMIUM_ARGUMENTS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
COUNT_COLORED_PIXELS_SCRIPT = """() => [...Bokeh.index]
.filter(view => view.model.type == "Figure").map(view => {
    const {width, height} = view.canvas_view.primary.canvas;
    const pixels = view.canvas_view.primary.ctx.getImageData(0, 0, width, height).data;
    let colorCount = 0;
    for (let i = 0; i < pixels.length; i += 4) {
        colorCount += Math.abs(pixels[i] - pixels[i + 2]) > 40;
    }
    return colorCount;
})"""
DAILY_DISPLAY = DisplayOptions(pd.Timedelta("1D"), None, imperial=False)
GET_TMAX_MEANS_SCRIPT = "() => [...Bokeh.documents[0].get_model_by_name('forecast tmax').data.mean]"


@pytest.fixture(scope="module")
def browser():
    if not (executable_path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=CHROMIUM_ARGUMENTS)


@pytest.fixture(scope="module")
def run_result(tmp_path_factory):
    data = weather.make_daily_observations(800, sites=("plain", MARKUP_SITE_NAME, "</select>$$x$$"))
    data.loc[data.site == MARKUP_SITE_NAME, ["tmax", "tmin"]] += 9
    return localcast.run(data, tmp_path_factory.mktemp("run"), events="sum(precip) > 5", epochs=1)


@contextmanager
def open_page(browser, path, width=1000):
    """Yield the page, and fail on any console error or warning, dialog or additional request."""
    page, errors = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on(
        "console",
        lambda message: message.type in ("error", "warning") and errors.append(message.text),
    )
    page.on("pageerror", errors.append)
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url != path.as_uri() and errors.append(request.url))
    page.route(lambda url: not url.startswith("file:"), lambda route: route.abort())
    page.goto(path.as_uri())
    page.frames[-1].wait_for_function("window.Bokeh?.documents[0]?.is_idle")
    yield page
    page.close()
    assert [error for error in errors if "willReadFrequently" not in str(error)] == []


@pytest.mark.parametrize("width", [1000, 360])
def test_report_charts_render_within_viewport_width(browser, run_result, width):
    with open_page(browser, run_result.folder / "report.html", width) as page:
        pixel_counts = page.evaluate(COUNT_COLORED_PIXELS_SCRIPT)
        assert len(pixel_counts) == page.locator("figure").count() > 12
        assert min(pixel_counts) > 50
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        headings = [text.split(" at ")[0] for text in page.locator("h2").all_inner_texts()]
        assert headings == [
            "The days ahead",
            "Risks",
            "How far to trust it",
            "The data",
            "The model",
        ]


def test_site_selector_updates_text_events_and_charts_with_escaped_names(browser, run_result):
    table, events = run_result.forecast.to_pandas(), run_result.forecast.events
    with open_page(browser, run_result.folder / "report.html") as page:
        assert set(page.locator("option").all_inner_texts()) == set(run_result.model.sites)
        for site in (MARKUP_SITE_NAME, "plain"):
            page.select_option("#site", label=site)
            expected_tmax = table[(table.site == site) & (table.variable == "tmax")]["mean"]
            expected_probability = events[events.site == site].probability.iloc[0]
            assert page.locator("h2").first.inner_text() == f"The days ahead at {site}"
            np.testing.assert_allclose(
                page.evaluate(GET_TMAX_MEANS_SCRIPT), expected_tmax, atol=0.06
            )
            assert (
                page.locator(".tmax:visible").first.inner_text() == f"{expected_tmax.iloc[0]:.0f}°"
            )
            assert (
                page.locator(".overall:visible b").first.inner_text()
                == f"{expected_probability:.0%}"
            )


@contextmanager
def serve_in_two_parts(first, second):
    """Yield the URL, and the event that releases the second part."""
    release = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(first)
            release.wait()
            self.wfile.write(second)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", release
        finally:
            release.set()


def test_site_selector_applies_selection_made_during_page_load(browser, run_result):
    html, table = (run_result.folder / "report.html").read_bytes(), run_result.forecast.to_pandas()
    split_index, page, errors = html.index(b'<section id="risks"'), browser.new_page(), []
    page.on("pageerror", errors.append)
    with serve_in_two_parts(html[:split_index], html[split_index:]) as (url, release):
        page.goto(url, wait_until="commit")
        page.select_option("#site", label="plain")
        assert page.evaluate("[siteSelect.value, typeof Bokeh]") == ["2", "undefined"]
        release.set()
        page.locator("figure canvas").first.wait_for(state="visible")
    expected = table[(table.site == "plain") & (table.variable == "tmax")]["mean"]
    np.testing.assert_allclose(page.evaluate(GET_TMAX_MEANS_SCRIPT), expected, atol=0.06)
    assert set(page.locator(".site-name").all_text_contents()) == {"plain"}
    assert page.locator('[data-site]:visible:not([data-site="2"])').count() == 0
    assert errors == []
    page.close()


def test_verification_section_separates_site_and_pooled_scores(browser, run_result):
    scores = run_result.backtest.scores.set_index(["site", "variable", "lead", "system"])["rmse"]
    with open_page(browser, run_result.folder / "report.html") as page:
        for site in (MARKUP_SITE_NAME, "plain"):
            page.select_option("#site", label=site)
            headings = page.locator("#trust h3").all_inner_texts()
            assert headings[:2] == [f"At {site}", "Over all 3 sites"]
            model_rmse, climatology_rmse = (
                scores[site, "tmax", "all", name] for name in ("model", "climatology")
            )
            cells = page.locator(".skill:visible td").all_inner_texts()
            assert cells[:2] == ["High (°C)", f"{model_rmse:.2f}"]
            assert cells[2].startswith(f"{abs(model_rmse / climatology_rmse - 1):.0%} ")


def test_site_skill_table_compares_with_guidance_on_guided_cases():
    coordinates = {
        "site": ["coast", "inland"],
        "variable": ["tmax"],
        "lead": [1],
        "system": ["model", "climatology", "guidance"],
    }
    values = {
        "cases": [[4, 4, 1], [4, 4, 0]],
        "squared_error": [[16, 64, 4], [4, 4, 0]],
        "guided_squared_error": [[9, 1, 4], [0, 0, 0]],
    }
    arrays = {
        key: (list(coordinates), np.reshape(sums, (2, 1, 1, 3))) for key, sums in values.items()
    }
    tables = build_skill_tables(
        xr.Dataset(arrays, coordinates), ["coast", "inland", "untested"], DAILY_DISPLAY
    )
    assert [table.to_numpy().tolist() for table in tables] == [
        [["High (°C)", "2.00", "50% more", "50% less"]],
        [["High (°C)", "1.00", "–", "the same"]],
        [],
    ]


def build_site_forecast(name, means, wet_probabilities, guided_count, step):
    times = pd.date_range("2024-01-01", periods=len(means), freq=step)
    variables = {
        name: {"mean": np.array(means, float), "climatological_mean": np.zeros(len(means))},
        "precip": {
            "wet_probability": np.array(wet_probabilities),
            "climatological_wet_probability": np.full(len(means), 0.6),
        },
    }
    return SiteForecast("site", times, variables, [], np.arange(len(means))[None] < guided_count)


def test_daily_summary_covers_leads_after_guidance_ends():
    site = build_site_forecast("tmax", [5, 12, 0, 8], [0.1, 0.1, 0.6, 0.1], 2, "D")
    text = " ".join(summarize_site_forecast(site, DAILY_DISPLAY)).replace("\xa0", " ")
    assert "By Thu 4 Jan, the high should rise to 8 °C" in text
    assert "a peak at 12 °C on Tue 2 Jan and a dip at 0 °C on Wed 3 Jan" in text
    assert "highest on Wed 3 Jan, at 60%" in text
    assert "guidance ends on Tue 2 Jan" in text
    assert "guidance" not in " ".join(
        summarize_site_forecast(replace(site, is_guided=None), DAILY_DISPLAY)
    )


def test_hourly_summary_reports_minimum_and_maximum():
    site = build_site_forecast("temp", [5, 1, 11, 5], [0.1] * 4, 2, "h")
    display = DisplayOptions(pd.Timedelta("1h"), None, imperial=False)
    text = summarize_site_forecast(site, display)[0].replace("\xa0", " ")
    assert "lowest on Mon 1 Jan 01:00, at about 1 °C" in text
    assert "highest on Mon 1 Jan 02:00, at about 11 °C" in text


@pytest.mark.parametrize(("step", "count"), [("1h", 240), ("1D", 28), ("1D", 60)])
def test_time_labels_are_unique_across_weeks_and_dst_transitions(step, count):
    start = "2023-11-01" if step == "1h" else "2023-02-01"
    display = DisplayOptions(pd.Timedelta(step), "America/Chicago", imperial=False)
    assert (
        len(set(display.format_short_dates(pd.date_range(start, periods=count, freq=step))))
        == count
    )


def test_hourly_page_has_one_time_zone_and_dated_tiles(browser, short_training, tmp_path):
    times = pd.date_range("2024-01-01", periods=24 * 70, freq="h", tz="UTC")
    temperatures = np.random.default_rng(0).normal(3, 2, len(times)).round(1)
    temperatures[24] = 500
    data = localcast.read(
        pd.DataFrame({"time": times, "temp": temperatures}), timezone="Asia/Kolkata"
    )
    localcast.run(data, tmp_path, horizon=192, events="frost", epochs=1, ensemble=1, every=200)
    with open_page(browser, tmp_path / "report.html") as page:
        assert "Mon 11 Mar 2024 04:30. All times are Asia/Kolkata" in page.inner_text("header")
        labels = page.locator(".tiles").first.locator("small:first-child").all_inner_texts()
        assert (len(set(labels)), labels[-1]) == (8, "Mon 18 Mar 05:30\nto Tue 19 Mar 04:30")
        text = page.text_content("main")
        assert "from 2024-01-01 05:30 to 2024-03-11 04:30" in text
        assert re.search(r"500(\.0)? on 2024-01-02 05:30", text)
        # India's offset puts every full hour of UTC at half past.
        assert not re.search(r"\d\d:00|\d UTC|Times are in UTC", text)


def test_first_report_is_marked_superseded_and_links_back(browser, run_result, tmp_path):
    directory = shutil.copytree(run_result.folder, tmp_path / "run")
    localcast.update(directory)
    page = browser.new_page()
    page.goto((directory / "report.html").as_uri())
    page.get_by_text("Its first report").click()
    notice = page.locator("nav .note")
    assert notice.inner_text().startswith("Superseded")
    assert 0 <= notice.bounding_box()["y"] < 100
    assert page.locator("h2").first.inner_text().startswith("The superseded forecast")
    notice.get_by_role("link").click()
    page.wait_for_url((directory / "report.html").as_uri())
    assert page.locator("h2").first.inner_text().startswith("The days ahead")
    page.close()


def test_chart_tooltip_shows_value_on_hover(browser, run_result):
    locate_marker_script = """() => {
        const view = [...Bokeh.index][0], box = view.el.getBoundingClientRect();
        const {time, mean} = Bokeh.documents[0].get_model_by_name('forecast tmax').data;
        return [box.x + view.frame.x_scale.compute(time[2]),
                box.y + view.frame.y_scale.compute(mean[2]), mean[2]];
    }"""
    with open_page(browser, run_result.folder / "report.html") as page:
        page.locator("figure").first.scroll_into_view_if_needed()
        x, y, value = page.evaluate(locate_marker_script)
        page.mouse.move(x, y)
        page.get_by_text(f"{value:.1f}").locator("visible=true").first.wait_for(timeout=5000)


def test_report_with_400_sites_is_under_5_mb(monkeypatch, tmp_path):
    monkeypatch.setattr("localcast.models.residual_rnn.training_data.MAX_UPDATES", 1)
    monkeypatch.setattr("localcast.features.neighbors.MAX_NEIGHBOR_COUNT", 1)
    monkeypatch.setattr("localcast.postprocessing.scenarios.sampling.EVENT_SCENARIO_COUNT", 10)
    data = weather.make_daily_observations(
        100, sites=[f"site {index}" for index in range(400)]
    ).assign(lon=74)
    localcast.run(data, tmp_path, events=["frost", "tmax > 20"], every=10, ensemble=1)
    page = (tmp_path / "report.html").read_bytes()
    assert 100 < page.count(b"<option") < 400
    assert len(page) < 5_000_000


def test_notebook_html_escapes_site_names(run_result):
    for result in (run_result.observations, run_result.forecast, run_result.backtest, run_result):
        html = result._repr_html_()
        assert "<table" in html and "<script" not in html
    assert "&lt;script&gt;alert(1)" in run_result.forecast._repr_html_()


def test_charts_render_in_notebook_and_save_as_html(browser, run_result, tmp_path):
    scenarios = run_result.model.forecast(run_result.observations, scenarios=9).scenarios
    for result in (run_result.observations, run_result.forecast, scenarios, run_result.backtest):
        chart = result.plot(site=MARKUP_SITE_NAME)
        (tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{chart._repr_html_()}", "utf-8")
        with open_page(browser, tmp_path / "cell.html") as page:
            assert page.frames[-1].locator("canvas").count() >= 3
        assert isinstance(result.to_pandas(), pd.DataFrame) and "tmax" in result.to_xarray()
    chart.save(tmp_path / "chart.html")
    assert (tmp_path / "chart.html").read_text("utf-8").startswith("<!doctype html>")
    with pytest.raises(localcast.InputError, match="Choose from"):
        run_result.forecast.plot(site="nowhere")


def test_observation_chart_imports_no_model_code():
    module_name = plot_observations.__module__
    script = f"import sys, {module_name}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
