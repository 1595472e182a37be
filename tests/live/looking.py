"""Reading the page as a user does: its figures, and the colours on its plots."""

import re

import numpy as np
import pytest

BLUE, RED, GREEN, GREY = (29, 95, 209), (232, 56, 45), (11, 122, 92), (220, 223, 228)
CHANGE = 217, 45, 32

by_touch_and_mouse = pytest.mark.parametrize("page", ["touch", "mouse"], indirect=True)

_PIXELS = """(box, [across, up]) => {
    const [canvas, over] = ["canvas", ".u-over"].map((part) => box.querySelector(part));
    const [x, y] = [over.offsetLeft + across * over.clientWidth, over.offsetTop + (1 - (up ?? 1)) * over.clientHeight];
    return [...canvas.getContext("2d").getImageData(x - 2, y, 5, up === null ? over.clientHeight : 1).data];
}"""


def pixels(plot, across, up=None):
    """Rows of five pixels around shares of a plot's width and height, as RGBA; with no `up`, its whole height."""
    return np.reshape(plot.evaluate(_PIXELS, [across, up]), (-1, 5, 4))


def heights_of(colour, plot, across):
    """Where a colour is drawn at a share of a plot's width, as shares of its height."""
    column = pixels(plot, across)
    drawn = (np.abs(column[..., :3] - colour).max(axis=-1) < 12) & (column[..., 3] > 100)
    return 1 - np.flatnonzero(drawn.any(axis=1)) / len(column)


def number(locator):
    """NaN while there is none yet."""
    found = re.match(r"-?\d\S*", locator.inner_text().replace("\N{MINUS SIGN}", "-"))
    return float(found[0]) if found else np.nan


def button(page, label):
    return page.get_by_role("button", name=label, exact=True).filter(visible=True).last


def derivative(page, output):
    """The figure for an output's first derivative."""
    return page.locator("figure", has_text=f"Derivatives of {output}").locator(".key b").first


def choose_model(page, text):
    page.press_on(page.locator("#choose"))
    page.get_by_label("Find a model").fill(text)
    page.press_on(page.locator("#models a", has_text=text))
