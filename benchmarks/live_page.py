"""A controller's round trips with the live page open in Chromium on the same machine, and with it closed."""

import shutil

import numpy as np
from playwright.sync_api import expect, sync_playwright

from benchmarks import sorties
from benchmarks.options import is_quick
from benchmarks.service import paced
from benchmarks.timing import print_table
from loftline_client import connect
from loftline_service.launch import local_service

HERTZ = 100


def main():
    rounds, seconds = (1, 1) if is_quick(__doc__) else (4, 10)
    size, times = seconds * HERTZ, {"open": [], "closed": []}
    x = sorties.sortie(0, (2 * rounds + 1) * seconds)
    rows = list(zip(x, sorties.truth(x), np.arange(len(x)) / HERTZ, strict=True))
    parts = (rows[start : start + size] for start in range(0, len(rows), size))
    with local_service() as url, connect(url, "f16", sorties.SPEC) as link, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        paced(link.step, next(parts), HERTZ)
        for _ in range(rounds):
            page.goto(url)
            expect(page.locator("#most")).not_to_be_empty(timeout=60_000)
            before = page.inner_text("#samples")
            times["open"] += paced(link.step, next(parts), HERTZ)
            expect(page.locator("#samples")).not_to_have_text(before)
            page.goto("about:blank")
            times["closed"] += paced(link.step, next(parts), HERTZ)
    figures = {f"p{share}": [1e6 * np.percentile(own, share) for own in times.values()] for share in (50, 99)}
    table = [(name, f"{on:,.0f} µs", f"{off:,.0f} µs", on / off) for name, (on, off) in figures.items()]
    print_table(f"`link.step` at {HERTZ} Hz", ("Round trip", "Page open", "Page closed", "Ratio"), table)


if __name__ == "__main__":
    main()
