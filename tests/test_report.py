import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from scoring import PHOTO, run, save, with_noise

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
# Windows allows few of the signs of HTML in a name.
WORST = "&lt;b&gt; {{ 7 }}.png" if os.name == "nt" else '<img src=x onerror=alert(1)>&amp; "{{ 7 }}".png'
CLEAN = PHOTO[:256, :352]
NOISY, RESULT = with_noise(CLEAN, 40), with_noise(CLEAN, 10)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or its path in CHROMIUM")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    spoilt = PHOTO.copy()
    spoilt[-20:, -20:] = 255 - spoilt[-20:, -20:]
    for name, (clean, noisy, result) in {WORST: (CLEAN, NOISY, RESULT), "0.png": (PHOTO, PHOTO, spoilt)}.items():
        for side, pixels in (("clean", clean), ("noisy", noisy), ("other", result)):
            save(folder / side / name, pixels)
    report = folder / "report.html"
    run(["eval", str(folder), "--model", "fast", "--results", str(folder / "other"), "--report", str(report)])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*OFFLINE.split(), "--disable-sync"])
        page = browser.new_page()
        surprises = []
        page.on("request", lambda request: request.url.startswith("data:") or surprises.append(request.url))
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda what: surprises.append(what))
        page.goto(report.as_uri())
        yield page
        assert surprises == [report.as_uri()]


def shown(element):
    return np.array(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))


def share_equal(screenshot, pixels, columns):
    """An element need not start on a whole pixel, so its screenshot may begin a row early."""
    return max((screenshot[top + 2 : top + 250, columns] == pixels[2:250, columns]).mean() for top in (0, 1))


def test_dragging_the_slider_uncovers_the_noisy_pixels(page):
    compare = page.locator(".pictures").last.locator(".compare").first
    between = np.s_[190:270]
    assert share_equal(shown(compare), RESULT, between) == 1
    box = compare.bounding_box()
    page.mouse.move(box["x"] + 176, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 280, box["y"] + 100)
    page.mouse.up()
    assert share_equal(shown(compare), NOISY, between) == 1
    assert share_equal(shown(compare), RESULT, np.s_[290:350]) == 1
    page.check("#against-clean")
    assert share_equal(shown(compare), CLEAN, between) == 1


def test_the_worst_picture_is_first_with_its_name_as_text(page):
    cards = page.locator(".pictures").last
    assert cards.locator("h4").all_text_contents() == [WORST, "0.png"]
    assert "crop at 160, 256" in cards.locator("article").last.inner_text()
    assert cards.locator("img.error").count() == 2
    assert page.locator(".plot circle").count() == 1


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
