"""Ways to spoil bytes and documents."""

import copy
import math

INTEGERS = [0, 1, -1, 2, 3, 7, 8, 17, 100, 199, 200, 4097, -1000, 1 << 20, 1 << 31, 1 << 53, (1 << 63) - 1, -(1 << 63)]
FINITE = [0.0, -0.0, 1.0, -1.0, 0.5, 5e-324, 1e-300, 1e-30, -1e-9, 1e6, 1e30, -1e30, 1e100, -1e100]
FLOATS = [*FINITE, 1e300, -1.7e308, math.nan, math.inf, -math.inf]
TEXTS = ["", " ", "a", "u", "auto", "s", "../a", "\0", "é", "😀", "a\nb", "x" * 300, "class", "s(a)", "1e3"]
OTHERS = [None, True, False, [], {}, [[]], [0, 0], [1, 0], [0, 1, 2], {"a": {}}, b"", b"\0" * 8]


def spoil_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Headers and directories lie at the ends.
        near = min(int(rng.expovariate(1 / 200)), len(data))
        at, length = rng.choice([near, len(data) - near, rng.randint(0, len(data))]), rng.choice([1, 1, 2, 8, 100])
        part = data[at : at + length]
        data[at : at + length] = rng.choice([b"", part * 2, b"\xff" * length, bytes(length), rng.randbytes(length)])
    return bytes(data[: rng.randint(0, len(data))] if rng.random() < 0.1 else data)


def spoil_document(rng, document, tell=lambda change: None):
    """A copy, with one entry somewhere replaced, removed or added."""
    document = copy.deepcopy(document)
    holder, key = rng.choice(list(_entries(document)))
    alike = {int: INTEGERS, float: FLOATS, str: TEXTS}.get(type(holder[key]), OTHERS)
    value = copy.deepcopy(rng.choice(rng.choice([alike, alike, alike, INTEGERS + FLOATS + TEXTS + OTHERS])))
    action = rng.choice(["set"] * 6 + ["remove", "add"])
    tell(f"{action} {key!r} {value!r:.40}")
    if action == "set":
        holder[key] = value
    elif action == "remove":
        del holder[key]
    elif isinstance(holder, list):
        holder.append(rng.choice([value, holder[key]]))
    else:
        holder[rng.choice(TEXTS)] = value
    return document


def _entries(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from _entries(value)
