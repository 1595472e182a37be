"""Running the command line, and reading what it prints and writes."""

import shlex
from html.parser import HTMLParser
from pathlib import Path

from typer.testing import CliRunner

from loftline_cli.main import app


def run(command, status=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def next_command(printed):
    return printed.splitlines()[-1].removeprefix("# loftline ")


def row(output, start):
    return next(line for line in output.splitlines() if line.startswith(start))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data
