"""The manual's examples run, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest

import loftline

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", Path(ROOT, "docs", page).read_text(), re.DOTALL | re.MULTILINE)


def test_getting_started(service, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pitch.toml").write_text(*blocks("getting-started.md", "toml"))
    (code,) = blocks("getting-started.md", "python")
    exec(code.replace("ws://127.0.0.1:8750", service), {})
    assert client.status("pitch").samples == 2000
    client.delete("pitch")


def test_the_model_in_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(*blocks("model.md", "python"), names)
    assert names["model"].checkpoints == ("healthy",)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_specs_are_accepted_and_links_lead_somewhere(page):
    for spec in map(tomllib.loads, blocks(page, "toml")):
        if {"inputs", "outputs"} <= set(spec):
            loftline.read_spec(spec)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
