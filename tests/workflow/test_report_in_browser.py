"""The report as a local file in headless Chromium."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib import colormaps, image

from kriglet.workflow.mapping import make_map
from kriglet.workflow.options import Recipe
from kriglet.workflow.report import cells

NAME = "</script><b>NO₂ $x$ & 'co'"
SITE = "<img src=x.png><i>{{ 1 + 1 }}</i>"
DESKTOP = {"viewport": {"width": 1280, "height": 1000}}
PHONE = {"viewport": {"width": 375, "height": 800}, "has_touch": True, "is_mobile": True, "device_scale_factor": 2}


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("there is no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


def make_report(folder):
    """A map of values of both signs, with empty cells, from a file whose names look like markup."""
    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 100, (2, 30))
    values = 10 * np.sin(x / 15) + y / 10 + rng.normal(0, 0.3, 30)
    pd.DataFrame({"site": SITE, "x": x, "y": y, NAME: values}).to_csv(folder / "in.csv", index=False)
    options = {"method": "kriging", "variogram": "exponential", "cv": "3", "radius": 40}
    make_map(Recipe(folder / "in.csv", value=NAME, bounds=(0, 0, 155, 100), resolution=5, **options), folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def results(browser, tmp_path_factory):
    return make_report(tmp_path_factory.mktemp("report"))


@contextmanager
def opened(browser, results, device):
    """The page, which must complain of nothing and ask for nothing but itself."""
    address, complaints, requests = (results / "report.html").as_uri(), [], []
    with browser.new_context(offline=True, **device) as context:
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.locator("#readout").wait_for()
        yield page
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def read_out(page):
    fields = page.locator("#readout b").evaluate_all("all => all.map(b => [b.dataset.field, b.textContent])")
    return {key: float(value.replace("none", "nan")) for key, value in fields}


def assert_is_cell_of_map(shown, results):
    with rasterio.open(results / "map.tif") as raster:
        row, col = raster.index(shown["x"], shown["y"])
        assert raster.xy(row, col) == (shown["x"], shown["y"])
        np.testing.assert_allclose([shown["prediction"], shown["sd"]], raster.read()[:2, row, col], rtol=6e-4)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["hover", "touch"])
def test_the_readout_is_the_cell_under_the_pointer(browser, results, device):
    with rasterio.open(results / "map.tif") as raster:
        prediction = raster.read(1)
    low, high = np.nanmin(prediction), np.nanmax(prediction)
    with opened(browser, results, device) as page:
        box = page.locator("#cells").bounding_box()
        screen = image.imread(io.BytesIO(page.screenshot(scale="css")))[..., :3]
        point_at = page.touchscreen.tap if device is PHONE else page.mouse.move
        # Close to the corners of cells, where a slight shift would give a neighbour's value and colour.
        for row, col in [(0.25, 3.25), (5.75, 0.75), (19.75, 9.25), (10.25, 18.75), (14.75, 14.75), (3.25, 30.75)]:
            x, y = box["x"] + box["width"] * col / 31, box["y"] + box["height"] * row / 20
            point_at(x, y)
            shown = read_out(page)
            assert (shown["x"], shown["y"]) == (5 * int(col) + 2.5, 97.5 - 5 * int(row))
            assert_is_cell_of_map(shown, results)
            value = shown["prediction"]
            colour = (1, 1, 1) if np.isnan(value) else colormaps["viridis"]((value - low) / (high - low))[:3]
            np.testing.assert_allclose(screen[int(y), int(x)], colour, atol=0.02)
        assert np.isnan(value)
        assert page.evaluate("document.documentElement.scrollWidth") == device["viewport"]["width"]


def test_text_from_the_data_stays_text(browser, results):
    with opened(browser, results, DESKTOP) as page:
        assert page.title() == page.locator("h1").inner_text() == f"Map of {NAME}"
        assert page.locator("#errors td").first.inner_text() == SITE
        assert page.locator("i, h1 b, td img").count() == 0
        assert page.locator("img").evaluate_all("all => all.every(picture => picture.naturalWidth > 0)")


def test_a_thinned_readout_says_so_and_tells_true_cells(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_FILLED_AT_MOST", 100)
    results = make_report(tmp_path)
    with opened(browser, results, DESKTOP) as page:
        assert "thinned to one cell in every 3 × 3" in page.locator(".lead figcaption").inner_text()
        page.locator("#cells").hover(position={"x": 100, "y": 100})
        assert np.isfinite(read_out(page)["prediction"])
        assert_is_cell_of_map(read_out(page), results)
