"""The page's frame, and HTML in which users' text stays text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from loftline.arrays import Floats
from loftline.logs.collinearity import CORRELATED
from loftline.logs.verdict import Table
from loftline.report.canvas import Chart

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 78rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem } h2 { border-top: 1px solid #d5dae0; margin: 2.5rem 0 0; padding-top: 1rem }
h3 { margin: 1.5rem 0 0 } p { margin: .4rem 0; color: #4a5561 } pre { white-space: pre-wrap; font-size: 13px }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(17.5rem, 100%), 1fr)); gap: .8rem 1rem;
  margin: .8rem 0; align-items: end }
figure { margin: 0; min-width: 0 } figcaption { font-size: 14px } img { width: 100%; max-width: 26rem; display: block }
.table { overflow-x: auto } table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem .7rem .2rem .3rem; border-bottom: 1px solid #e6e9ed; vertical-align: top }
.warning { color: #1c2530; background: #fdf1ea; border-left: 4px solid #c4451c; padding: .5rem .8rem }
.high { background: #fdf1ea; font-weight: 600 }
@media (max-width: 30rem) { table { font-size: 13px } }
</style>
"""


def document(title: str, body: Iterable[str]) -> str:
    return "\n".join([f"{_HEAD}{tag('title', title)}</head>", "<body>", *body, "</body></html>", ""])


def tag(name: str, text: str, kind: str = "") -> str:
    return f'<{name} class="{kind}">{escape(text)}</{name}>' if kind else f"<{name}>{escape(text)}</{name}>"


def table(rows: Table) -> str:
    return _framed([[tag("td" if number else "th", cell) for cell in row] for number, row in enumerate(rows)])


def correlation_table(names: Sequence[str], matrix: Floats) -> str:
    """Its lower triangle."""
    rows = [[tag("th", name) for name in ("", *names[:-1])]]
    for count, name in enumerate(names[1:], 1):
        cells = (
            tag("td", f"{value:+.2f}", "high" if abs(value) > CORRELATED else "") for value in matrix[count, :count]
        )
        rows.append([tag("th", name), *cells])
    return _framed(rows)


def charts(found: Iterable[Chart]) -> str:
    figures = (
        f'<figure>{tag("figcaption", caption)}<img alt="{escape(caption)}" '
        f'src="data:image/png;base64,{base64.b64encode(png).decode()}"></figure>'
        for caption, png in found
    )
    return f'<div class="charts">{"".join(figures)}</div>'


def _framed(rows: list[list[str]]) -> str:
    return '<div class="table"><table>' + "".join(f"<tr>{''.join(row)}</tr>" for row in rows) + "</table></div>"
