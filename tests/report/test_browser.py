"""The report in a real browser. It needs Playwright, and Chromium or Chrome on the PATH."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import subsetopt as so

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
LETTER = {"width": 695, "height": 935}  # pixels within the margins


@pytest.mark.skipif(BROWSER is None, reason="no browser is installed")
def test_the_report_suits_a_phone_the_dark_and_paper(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(900, 20))).add_prefix("a_rather_long_name_for_column_number_")
    town = rng.integers(0, 40, 900)
    frame = frame.assign(town=[f"town {k}" for k in town], price=frame.sum(axis=1) + town / 5 + rng.normal(size=900))
    so.path(frame, "price", method="stepwise").report(tmp_path / "page.html", frame)

    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=BROWSER, args=QUIET) as browser:
        page, requests = browser.new_page(viewport={"width": 360, "height": 700}, color_scheme="dark"), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert all(url.startswith(("file:", "data:")) for url in requests)
        assert page.evaluate("document.images.length > 3 && [...document.images].every(each => each.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 60

        page.set_viewport_size(LETTER)
        page.emulate_media(media="print")
        assert page.locator("header").bounding_box()["height"] < LETTER["height"]
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) <= 7

        level = page.get_by_role("cell", name="town 39", exact=True)
        assert not level.is_visible()
        page.get_by_text("town: 40 levels, against").click()
        assert level.is_visible()
