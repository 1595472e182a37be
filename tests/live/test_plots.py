"""The page's plots in a real Chromium, checked by their pixels."""

import re
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.live.looking import (
    BLUE,
    CHANGE,
    GREEN,
    GREY,
    RED,
    by_touch_and_mouse,
    derivative,
    heights_of,
    number,
    pixels,
)
from tests.paths import ROOT
from tests.programs import program
from tests.serving import SPEC, eventually, samples, threaded_server

KEEP_TICKS = """window.ticks = new Set();
    const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
    prototype.fillText = function (text, ...place) { ticks.add(text); fillText.call(this, text, ...place); };"""


def point_at(page, plot, across, up=0.5):
    area = plot.locator(".u-over")
    box = area.bounding_box()
    (area.tap if page.touch else area.hover)(position={"x": across * box["width"], "y": (1 - up) * box["height"]})


def drag(page, start, move):
    """With a finger, through the browser's own gesture handling."""
    device = page.context.new_cdp_session(page)
    for step in range(6):
        x, y = np.add(start, np.multiply(move, step / 5)).tolist()
        device.send(
            "Input.dispatchTouchEvent",
            {"type": "touchMove" if step else "touchStart", "touchPoints": [{"x": x, "y": y}]},
        )
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@by_touch_and_mouse
def test_unix_times_a_gap_and_the_time_under_the_pointer(page, service, client, name):
    client.create(name, SPEC)
    for start, rows in ((0, 1000), (35, 500)):
        client.learn(name, *samples(rows, seed=start, start=1_798_800_000 + start), wait=True)
    page.clock.install()
    page.add_init_script(KEEP_TICKS)
    page.goto(f"{service}/#{name}")
    expect(page.locator("#time-axis")).to_contain_text("Seconds since t = 1798800000 (")
    figure = page.locator("figure").first
    expect(figure.locator("header b")).to_have_text("Derivatives of y")
    eventually(lambda: len(heights_of(BLUE, figure, 0.2)))
    assert len(heights_of(BLUE, figure, 0.95)) and not len(heights_of(BLUE, figure, 0.55))
    ticks = page.evaluate("[...ticks]")
    assert {"20", "40"} <= set(ticks) and max(map(len, ticks)) < 7

    point_at(page, figure, 0.2)
    expect(figure.locator("time")).to_have_text(re.compile(r"at [78]\.\d\d s"))
    if page.touch:
        page.clock.fast_forward(3000)
    else:
        page.mouse.move(0, 0)
    expect(page.locator("figure time")).to_have_text(["now"] * 4)


@by_touch_and_mouse
def test_all_is_the_whole_flight_however_long(page, service, client, name):
    client.create(name, SPEC)
    client.learn(name, *samples(1000))
    client.learn(name, *samples(2600, seed=1, gain=-2, start=10))
    client.freeze(name)
    page.goto(f"{service}/#{name}")
    page.get_by_label("Time shown").select_option(label="All")
    for start in range(40, 880, 120):
        client.learn(name, *samples(12_000, start=start), wait=True)
    figure = page.locator("figure").first
    eventually(lambda: len(heights_of(CHANGE, figure, 10 / 880)) > 20 and len(heights_of(BLUE, figure, 0.99)))


def test_a_scale_holds_the_sign_before_a_reversal_but_no_first_guess(page, service):
    page.goto(service)
    line = [500, -900, None] + [2] * 30 + [-2] * 66 + [-3]
    held = page.evaluate("async (line) => (await import('/page/ranges.js')).lasting(line)", line)
    assert (min(held), max(held)) == (-3, 2)


@by_touch_and_mouse
def test_the_curl_example_is_drawn_where_its_figure_says(page, tmp_path):
    program("curl")
    with threaded_server(tmp_path) as server:
        subprocess.run(["sh", ROOT / "examples/curl.sh", server.url], check=True, capture_output=True)
        page.goto(server.url)
        eventually(lambda: number(derivative(page, "Cm")) == -0.5)
        assert heights_of(BLUE, page.locator("figure").first, 0.995).min() < 0.1  # the scale runs from -0.5 to 0


def test_one_batch_of_one_input_shows_the_newest_version_and_a_curve(page, service, client, name):
    client.create(name, {"inputs": {"only": {"range": [0, 4]}}, "outputs": {"w": "s(only)"}})
    x = np.random.default_rng(0).uniform(0, 1, 300)
    client.learn(name, x, 3 * x, wait=True)
    page.goto(f"{service}/#{name}")
    eventually(lambda: number(derivative(page, "w")) == pytest.approx(3, abs=0.1))
    expect(page.locator("#time-axis")).to_contain_text("Sample.")
    assert heights_of(BLUE, page.locator("figure").first, 0.995).max() > 0.9  # the earlier versions all said zero
    curve = page.locator("#slice")
    eventually(lambda: len(heights_of(GREEN, curve, 0.5)))
    assert heights_of(GREEN, curve, 0.1).max() < heights_of(GREEN, curve, 0.5).min()
    page.get_by_label("Zoom to flown").uncheck()
    eventually(lambda: not len(heights_of(GREEN, curve, 0.5)))


@by_touch_and_mouse
def test_the_slice_with_names_that_look_like_markup(page, service, client, name):
    markup = "<img src=x onerror=alert(1)>&amp;" + "W" * 30
    inputs = {key: {"range": [-1, 1], "unit": "<b id=bold>"} for key in ("a", "b", "c")}
    client.create(name, {"inputs": inputs, "outputs": [{"name": markup, "formula": "a + b + a*c", "unit": "<i>"}]})
    x = np.random.default_rng(0).uniform([-1, -1, 0], [0, 0, 1], (600, 3))
    x[-1] = -0.8, -0.2, 0.5
    client.learn(name, x, x[:, 0] + x[:, 1] + x[:, 0] * x[:, 2], wait=True)
    page.goto(f"{service}/#{name}")
    picture, note, slider = page.locator("#slice"), page.locator("#slice-note"), page.get_by_role("slider")

    def colour(across, up):
        return tuple(pixels(picture, across, up)[0, 2, :3])

    expect(page.locator("#most")).not_to_be_empty()
    assert np.ptp(colour(0.6, 0.6)) > 40  # zoomed to the flown quarter
    page.press_on(page.get_by_label("Zoom to flown"))
    eventually(lambda: colour(0.65, 0.65) == GREY and len(heights_of(RED, picture, 0.1)))
    assert np.ptp(colour(0.3, 0.2)) > 40 and np.ptp(colour(0.1, 0.4)) > 40 and colour(0.1, 0.4)[0] < 150  # a ring
    for up, state in ((0.9, "(not flown)"), (0.2, "(flown)")):
        point_at(page, picture, 0.3, up)
        expect(note).to_contain_text(state)
    expect(page.locator("#sliders output")).to_have_text("0.5 <b id=bold>")
    expect(page.locator("figcaption").last).to_contain_text(f"{markup} (<i>)")
    assert page.locator("main img, #bold").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]

    page.get_by_label("Derivative").select_option(label="∂/∂a")
    expect(page.locator("#most")).to_have_text("throughout")
    assert number(page.locator("#least")) == pytest.approx(1.5, abs=0.05) and colour(0.4, 0.1) == colour(0.2, 0.2)
    if page.touch:
        slider.scroll_into_view_if_needed()
        box, scrolled = slider.bounding_box(), page.evaluate("scrollY")
        drag(page, (box["x"] + 10, box["y"] + 5), (4, 80))
        eventually(lambda: page.evaluate("scrollY") < scrolled)
        expect(slider).to_have_value("0.75")
        expect(page.get_by_label("Follow")).to_be_checked()
    page.press_on(slider, position={"x": 2, "y": 5})
    expect(page.get_by_label("Follow")).not_to_be_checked()
    eventually(lambda: number(page.locator("#least")) == pytest.approx(0, abs=0.1))
    point_at(page, picture, 0.3, 0.2)
    expect(note).to_contain_text("(flown at other slider values)")
    page.get_by_label("Horizontal input").select_option(label="b")
    expect(page.get_by_label("Vertical input")).to_have_value("0")
