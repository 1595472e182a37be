"""Specs and formulas. Whatever is accepted must then learn, answer with finite numbers, and load from its own file."""

import json

from benchmarks.fuzz.mutations import spoil_bytes, spoil_document
from benchmarks.fuzz.plants import INPUTS, SPECS, exercise

TOKENS = [
    *"abcuvs()+*-,=[].#'\\\n\t\0é0178",
    *["**", "s(", "cells=", "degree=", "continuity=", "lambda:", "1e999", "9" * 5000, "(" * 300, "-" * 3000, "*a" * 9],
]


def specs(target, rng, tell):
    spec = rng.choice(SPECS)
    for _ in range(rng.choice([1, 1, 2])):
        spec = spoil_document(rng, spec, tell) if spec else spec
    _try(target, spoil_bytes(rng, json.dumps(spec, default=list).encode()) if rng.random() < 0.1 else spec)


def formulas(target, rng, tell):
    inputs = INPUTS | {"c": {"range": [3, 5e4], "cells": 1}, "v": {"range": [1e-4, 2e-4], "control": True}}
    text = " + ".join(_term(rng, list(inputs)) for _ in range(rng.randint(1, 3)))
    for _ in range(rng.choice([0, 0, 1, 3])):
        at = rng.randint(0, len(text))
        text = text[:at] + rng.choice(TOKENS) + text[at + rng.randint(0, 2) :]
    polish = rng.random() < 0.5
    tell(f"{text!r:.300}, polish {polish}")
    _try(target, {"inputs": inputs, "outputs": {"y": text}, "learning": {"polish": polish}})


def _term(rng, names):
    axes = rng.sample(names, rng.choice([0, 1, 1, 2, 2, 3]))
    factors = rng.choices(names, k=rng.choice([0, 0, 1, 2, 8]) or int(not axes))
    degree = rng.randint(1, 7 if len(axes) < 3 else 3)
    options = [f"cells={rng.randint(1, 3)}", f"degree={degree}", f"continuity={rng.randint(0, (degree - 1) // 2)}"]
    return "*".join(factors + [f"s({', '.join(axes + options[: rng.randint(0, 3)])})"] * bool(axes))


def _try(target, spec):
    with target.name() as name:
        accepted = target.ask("PUT", name, spec).is_success
        target.counts["accepted"] += accepted
        if accepted:
            target.require_finite(name, exercise(target, name))
            target.require_loadable(name)
        else:
            target.ask("GET", name, expect=404)
