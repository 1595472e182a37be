"""The page in a real Chromium: health, commands, models and tokens."""

import re
import threading
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

import loftline
from loftline_client import Client
from tests.live.looking import BLUE, button, by_touch_and_mouse, choose_model, derivative, heights_of, number
from tests.serving import PATIENCE, SPEC, eventually, samples, threaded_server

PLACES = "() => [...document.querySelectorAll('.plot, #slice')].map((box) => box.getBoundingClientRect().y + scrollY)"
CUT_SHORT = "(boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent)"


@by_touch_and_mouse
def test_it_leads_with_a_reversal_and_commands_the_model(page, service, client, name, tmp_path):
    client.create(name, SPEC)
    page.goto(f"{service}/#{name}")
    expect(page.locator(".control")).to_contain_text("unknown")
    expect(button(page, "Roll back")).to_be_disabled()
    places = page.evaluate(PLACES)
    client.learn(name, *samples(1500), wait=True)
    expect(page.locator(".control")).to_contain_text(re.compile(r"1\.00 ± 0\.0\dnominaldelay -?\d+ ± \d+ ms"))
    assert number(derivative(page, "y")) == pytest.approx(2, abs=0.02)
    expect(page.locator("#samples")).to_have_text("1,500")

    for checkpoint in ("good", "trial"):
        client.checkpoint(name, checkpoint)
    page.press_on(button(page, "Checkpoint"))
    page.get_by_label("Checkpoint name").fill("good")
    page.press_on(button(page, "Keep"))
    expect(page.locator("#outcome")).to_have_text(f"{name}: kept as good.")
    x, y, t = samples(500, seed=1, gain=-2, start=15)
    client.learn(name, x, y + np.c_[0 * t, 2 * x[:, 1]], t, wait=True)
    change = page.locator("#events .change")
    expect(change).to_have_text(re.compile(r"15\.\d\d s u reversed, at (9|10)\d% of its effect: sudden change in y"))
    expect(page.locator(".control .badge")).to_have_text("reversed")
    assert number(page.locator(".control output")) == pytest.approx(-1, abs=0.05)
    expect(change).to_be_in_viewport()
    assert page.evaluate(PLACES) == places

    box = button(page, "Freeze").bounding_box()
    for _ in range(2):
        (page.touchscreen.tap if page.touch else page.mouse.click)(box["x"] + 10, box["y"] + 10)
    expect(button(page, "Resume")).to_be_enabled()
    expect(page.locator("#state")).to_have_text("Frozen")
    page.press_on(button(page, "Resume"))

    page.press_on(page.locator("#rollback"))
    expect(page.locator("#checkpoints option")).to_have_text(
        [re.compile(rf"{key}: .*\d:\d\d:\d\d.*, sample 1,500") for key in ("good", "trial")]
    )
    page.press_on(button(page, "Roll back"))
    eventually(lambda: number(derivative(page, "y")) > 1.98)
    page.reload()  # as another browser, it knows only what the service tells it
    expect(page.locator("#events .command")).to_contain_text(
        ["19.99 s Rolled back to good", "Resumed", "Frozen", "Kept as good"]
    )
    eventually(lambda: len(heights_of(BLUE, page.locator(".plot").nth(1), 0.9995)) > 50)
    page.press_on(page.locator("#rollback"))
    page.get_by_label("Checkpoint", exact=True).select_option("trial")
    page.press_on(button(page, "Forget this checkpoint"))
    expect(page.locator("#events li").first).to_contain_text("Forgot trial")
    assert client.status(name).checkpoints == ("good",)

    with page.expect_download() as download:
        page.press_on(button(page, "Download"))
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert file.name == f"{name}.loftline" and loftline.load(file).samples == 2000
    assert all(url.startswith((service, f"blob:{service}")) for url in page.requests)


@by_touch_and_mouse
def test_a_double_click_freezes_and_the_button_waits(page, service, client, name):
    client.create(name, SPEC)
    page.goto(f"{service}/#{name}")
    freeze, held = page.locator("#freeze"), []
    expect(freeze).to_be_enabled()
    page.route("**/freeze", lambda route: held.append(route))
    box = freeze.bounding_box()
    for _ in range(2):
        (page.touchscreen.tap if page.touch else page.mouse.click)(box["x"] + 10, box["y"] + 10)
    expect(freeze).to_have_text("Freezing…")
    expect(freeze).to_be_disabled()
    eventually(lambda: freeze.is_disabled() and held)[0].continue_()
    expect(button(page, "Resume")).to_be_enabled()
    assert len(held) == 1 and client.status(name).frozen


@pytest.mark.parametrize("page", ["touch"], indirect=True)
def test_a_phone_says_read_only_and_has_each_heading_over_its_own_plot(page, tmp_path):
    tokens = {"token": "writer-0123456789abcdef", "read_token": "reader-0123456789abcdef"}
    with threaded_server(tmp_path, **tokens) as server, Client(server.url, tokens["token"]) as client:
        client.create("m", SPEC)
        page.goto(server.url)
        page.get_by_label("Token").fill(tokens["read_token"])
        button(page, "Sign in").tap()
        expect(page.get_by_text("This token is read-only")).to_be_in_viewport()
        expect(page.locator("figure header b")).to_have_text(["Derivatives of y", "y", "Derivatives of z", "z"])
        boxes = [part.bounding_box() for part in page.locator("figure header, figure .plot").all()]
        assert all(upper["y"] + upper["height"] <= lower["y"] for upper, lower in pairwise(boxes))


@by_touch_and_mouse
def test_no_label_figure_or_control_is_cut_short(page, service, client, name):
    surfaces = [f"{surface}_{side}" for surface in ("aileron", "elevator", "flap") for side in ("left", "right")]
    inputs = {key: {"range": [-1, 1], "control": True} for key in ("da", "dr", *surfaces)}
    client.create(name, {"inputs": inputs, "outputs": {"Cn": "da + dr", "Cl": " + ".join(surfaces)}})
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (300, 8))
    y = np.c_[x[:, :2] @ [-0.0002, -0.005], -0.005 * x[:, 2:].sum(axis=1)]
    client.learn(name, x, rng.normal(y, 0.002), wait=True)
    page.goto(f"{service}/#{name}")
    expect(derivative(page, "Cn")).to_have_text(re.compile(r".0\.00\d+ ± 0\.00\d+"))
    labels = page.locator(".actions button, figcaption .key, .control > :not(.gauge)")
    assert labels.evaluate_all(CUT_SHORT) == []
    assert page.locator("#controls").evaluate("(box) => box.scrollHeight <= box.clientHeight")
    samples_after_hours = page.locator("#samples").evaluate_all(
        f"(boxes) => ((boxes[0].textContent = '1,234,567'), ({CUT_SHORT})(boxes))"
    )
    assert samples_after_hours == []


def test_it_names_a_jam_and_says_why_a_derivative_is_not_identified(page, service, client, name):
    inputs = {"u": {"control": True, "command": "asked"}, "asked": {}, "trim": {"control": True}}
    inputs = {key: entry | {"range": [-1, 1]} for key, entry in inputs.items()}
    client.create(name, {"inputs": inputs, "outputs": {"y": "u + trim"}})
    t = np.arange(1500) / 100
    asked, u = (0.3 * np.sin(3 * at) + 0.2 * np.sin(7 * at) for at in (t, np.minimum(t - 0.03, 10)))
    client.learn(name, np.c_[u, asked, 0 * t], np.random.default_rng(0).normal(2 * u, 0.01), t, wait=True)
    page.goto(f"{service}/#{name}")
    expect(page.locator(".control .badge")).to_have_text(["jammed", "unknown"])
    expect(page.locator(".control output").last).to_have_text(re.compile(r"1\.00 ± (?!0\.00)\S+ \?"))
    expect(page.locator("#events")).to_contain_text(re.compile(r"10\.\d\d s u has jammed"))
    expect(page.locator("#unidentified")).to_contain_text("∂y/∂trim trim has hardly moved. Excite it")


@by_touch_and_mouse
def test_many_models_one_that_is_behind_a_late_refusal_and_a_deletion(page, tmp_path):
    with threaded_server(tmp_path) as server, Client(server.url) as client:
        for k in range(30):
            client.create(f"{k:02d}-" + "w" * 61, {"inputs": {"a": {"range": [0, 1]}}, "outputs": {"y": "a"}})
        client.create("slow", SPEC)
        client.learn("slow", *samples(300), wait=True)
        client.checkpoint("slow", "gone")
        page.goto(server.url)
        choose_model(page, "slow")
        page.press_on(page.locator("#rollback:enabled"))
        client.forget_checkpoint("slow", "gone")

        model, released = server.registry.get("slow").learner.model, threading.Event()
        learn = model.learn
        model.learn = lambda *rows, **options: released.wait(PATIENCE) and learn(*rows, **options)
        client.learn("slow", *samples(500, start=3))
        expect(page.locator("#state")).to_have_text("Behind the flight")
        expect(page.locator("#behind")).to_have_text("5 s")
        page.press_on(button(page, "Roll back"))
        expect(page.locator("#rollback")).to_have_attribute("aria-busy", "true")
        choose_model(page, "27-")
        expect(page.locator("#name")).to_contain_text("27-")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        released.set()
        expect(page.locator("#outcome")).to_contain_text("slow: refused, because there is no checkpoint 'gone'")
        client.delete(page.locator("#name").inner_text())
        expect(page.locator("#empty-title")).to_contain_text("was deleted")


@by_touch_and_mouse
def test_the_api_can_be_read_and_tried_with_no_network(page, service, client, name):
    def send(route, **fields):
        card = page.locator("#routes > details", has=page.get_by_text(route, exact=True))
        page.press_on(card.locator("summary").first)
        for key, value in fields.items():
            card.get_by_label(key, exact=True).fill(value)
        page.press_on(card.get_by_role("button"))
        expect(card.get_by_role("status")).to_contain_text("200 OK")
        return card

    page.goto(f"{service}/docs")
    page.get_by_label("Model").fill(name)
    send("PUT /v1/models/{name}")
    expect(send("POST /v1/models/{name}/samples", wait="true")).to_contain_text("duplicates: integer")
    expect(send("GET /v1/models/{name}/jacobian", alpha="0.1", de="0")).to_contain_text('"jacobian": [')
    expect(page.locator("#routes")).not_to_contain_text("`")
    assert client.status(name).learnt == 2 and all(url.startswith(service) for url in page.requests)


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
        choose_model(page, "second")
        expect(page.locator("#samples")).to_have_text("100")
        expect(button(page, "Freeze")).to_be_disabled()
        expect(page.get_by_text("This token is read-only")).to_be_visible()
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
