"""A spec as TOML that a person would write: one line an entry, and no defaults."""

import json
import re
from typing import Any

from loftline.spec.grid import DEFAULT_CELLS, DEFAULT_DEGREE, default_neutral, even_knots, resolve_continuity
from loftline.spec.schema import Spec

LONGEST_FORMULA = 80  # characters; a longer one gets a line for each term


def to_toml(spec: Spec) -> str:
    """Text that `read_spec` turns back into this spec."""
    mapping = spec.to_mapping()
    mapping["inputs"] = list(map(_without_defaults, mapping["inputs"]))
    sections = []
    for section, table in mapping.items():
        if isinstance(table, list):
            table = {entry["name"]: _without_name(entry) for entry in table}
        if table:
            sections.append("\n".join([f"[{section}]", *(_pair(*item) for item in table.items())]))
    return "\n\n".join(sections) + "\n"


def _without_name(entry: dict[str, Any]) -> Any:
    """An entry that holds only a formula is written as that formula."""
    rest = {key: value for key, value in entry.items() if key != "name"}
    return rest["formula"] if list(rest) == ["formula"] else rest


def _without_defaults(entry: dict[str, Any]) -> dict[str, Any]:
    low, *inner, high = entry["knots"]
    defaults = {
        "degree": DEFAULT_DEGREE,
        "continuity": resolve_continuity(entry["degree"], None),
        "neutral": default_neutral(low, high),
        "cells": DEFAULT_CELLS,
        "lag": 0,
        "delay": 0,
    }
    if tuple(entry["knots"]) == even_knots(low, high, len(inner) + 1):
        entry = {"range": [low, high], "cells": len(inner) + 1} | {k: v for k, v in entry.items() if k != "knots"}
    return {key: value for key, value in entry.items() if key not in defaults or value != defaults[key]}


def _pair(key: str, value: Any) -> str:
    return f"{key if re.fullmatch(r'[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair(*item) for item in value.items())} }}"
    text = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, str) and len(value) > LONGEST_FORMULA and " + " in value:
        return '""' + text.replace(" + ", "\n  + ") + '""'
    return text
