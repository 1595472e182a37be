"""The page in a real Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import loftline
from loftline_client import Client
from tests.serving import SPEC, eventually, samples, threaded_server

COLOUR_AT = """([across, up]) => {
    const [canvas, over] = ["canvas", ".u-over"].map((part) => document.querySelector(`#slice ${part}`));
    const [x, y] = [over.offsetLeft + across * over.clientWidth, over.offsetTop + (1 - up) * over.clientHeight];
    return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data].slice(0, 3);
}"""


def number(locator):
    """NaN while there is none yet."""
    found = re.match(r"-?\d\S*", locator.inner_text().replace("\N{MINUS SIGN}", "-"))
    return float(found[0]) if found else np.nan


def button(page, label):
    return page.get_by_role("button", name=label, exact=True).filter(visible=True).last


def test_it_follows_a_reversal_and_commands_the_model(page, service, client, name, tmp_path):
    client.create(name, SPEC)
    client.learn(name, *samples(1500), wait=True)
    page.goto(f"{service}/#{name}")
    effectiveness = page.locator(".key", has_text="∂y/∂u").locator("b")
    expect(effectiveness).to_contain_text("±")
    assert number(effectiveness) == pytest.approx(2, abs=0.02)
    expect(page.locator("#samples")).to_have_text("1,500")
    expect(page.locator("#backend")).to_have_text(client.status(name).backend)
    expect(button(page, "Roll back")).to_be_disabled()

    button(page, "Checkpoint").click()
    page.get_by_label("Checkpoint name").fill("healthy")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_have_text("Kept as healthy.")
    client.learn(name, *samples(500, seed=1, gain=-2, start=15), wait=True)
    expect(page.locator("#events li").last).to_have_text(re.compile(r"15\.\d\d s sudden change in y"))
    eventually(lambda: number(effectiveness) < -1.8)

    button(page, "Freeze").click()
    expect(page.locator("#state")).to_have_text("Frozen")
    button(page, "Resume").click()
    expect(button(page, "Freeze")).to_be_visible()
    assert not client.status(name).frozen

    version = client.status(name).version
    for answer in ("Cancel", "Roll back"):
        assert client.status(name).version == version
        page.locator("#rollback").click()
        page.locator("dialog[open]").get_by_role("button", name=answer).click()
    eventually(lambda: number(effectiveness) > 1.98)

    with page.expect_download() as download:
        button(page, "Download").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert file.name == f"{name}.loftline" and loftline.load(file).samples == 2000
    assert all(url.startswith((service, f"blob:{service}")) for url in page.requests)

    client.delete(name)
    expect(page.get_by_text("No such model")).to_be_visible()
    client.create(name, {"inputs": {"only": {"range": [0, 1]}}, "outputs": {"w": "s(only)"}})
    client.learn(name, np.linspace(0, 1, 200), np.linspace(0, 3, 200), wait=True)
    eventually(lambda: number(page.locator(".key", has_text="∂w/∂only").locator("b")) == pytest.approx(3, abs=0.1))
    expect(page.locator("#time-axis")).to_contain_text("Sample.")


def test_the_slice_on_a_phone_with_names_that_look_like_markup(page, service, client, name):
    markup = "<img src=x onerror=alert(1)>&amp;" + "W" * 30
    inputs = {key: {"range": [-1, 1], "unit": "<b id=bold>"} for key in ("a", "b", "c")}
    client.create(name, {"inputs": inputs, "outputs": [{"name": markup, "formula": "a + b + a*c", "unit": "<i>"}]})
    x = np.random.default_rng(0).uniform([-1, -1, 0], [0, 0, 1], (600, 3))
    x[-1] = -0.8, -0.2, 0.5
    client.learn(name, x, x[:, 0] + x[:, 1] + x[:, 0] * x[:, 2], wait=True)
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{service}/#{name}")

    expect(page.locator("#most")).not_to_be_empty()
    flown, unflown, position = (page.evaluate(COLOUR_AT, place) for place in ([0.3, 0.2], [0.3, 0.9], [0.1, 0.4]))
    assert np.ptp(flown) > 40 and np.ptp(unflown) < 15 and position == [232, 56, 45]
    expect(page.locator("#sliders output")).to_have_text("0.5 <b id=bold>")
    expect(page.locator("figcaption").last).to_contain_text(f"{markup} (<i>)")
    assert page.locator("main img, #bold").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.get_by_label("Derivative").select_option(label="∂/∂a")
    eventually(lambda: number(page.locator("#least")) == pytest.approx(1.5, abs=0.05))
    page.get_by_role("slider").fill("0.05")
    eventually(lambda: number(page.locator("#least")) == pytest.approx(0.1, abs=0.05))
    expect(page.get_by_label("Follow")).not_to_be_checked()
    page.locator("#slice .u-over").hover(position={"x": 60, "y": 180})
    expect(page.locator("#slice-note")).to_contain_text("(not flown)")
    page.get_by_label("Horizontal input").select_option(label="b")
    expect(page.get_by_label("Vertical input")).to_have_value("0")


def test_tokens_and_a_service_that_goes_and_comes_back(page, tmp_path):
    tokens = {"token": "writer-0123456789abcdef", "read_token": "reader-0123456789abcdef"}

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    with threaded_server(tmp_path, **tokens) as server, Client(server.url, tokens["token"]) as client:
        page.goto(server.url)
        sign_in("wrong")
        expect(page.get_by_text("That token was refused")).to_be_visible()
        sign_in(tokens["read_token"])
        expect(page.get_by_text("No models yet")).to_be_visible()
        for name in ("first", "second"):
            client.create(name, SPEC)
        client.learn("second", *samples(100), wait=True)
        page.get_by_role("link", name="second").click()
        expect(page.locator("#samples")).to_have_text("100")
        expect(button(page, "Freeze")).to_be_disabled()
        with page.expect_download():
            button(page, "Download").click()
        button(page, "Sign out").click()
        sign_in(tokens["token"])
        expect(button(page, "Freeze")).to_be_enabled()

    expect(page.locator("#trouble")).to_contain_text("The service is not answering")
    expect(button(page, "Freeze")).to_be_disabled()
    with threaded_server(tmp_path, port=server.port, **tokens):
        expect(page.locator("#trouble")).to_be_hidden()
        button(page, "Freeze").click()
        expect(page.locator("#state")).to_have_text("Frozen")
    assert not [url for url in [page.url, *page.requests] if "0123456789" in url]
