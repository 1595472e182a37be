"""Chooses a spec's terms and knots from data. See docs/select.md."""

from loftline.selection.choice import Selection, choose, select

__all__ = ["Selection", "choose", "select"]
