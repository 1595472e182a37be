"""Model files: damaged bytes, and well-formed archives whose header or arrays lie.

Kernels check no bounds, so a file that is accepted then learns, is asked questions and is rolled back. It may answer
nonsense, as any file with other coefficients would, but the server must not fail.
"""

import io
import json
import zipfile
from functools import cache

import numpy as np

from benchmarks.fuzz.mutations import FLOATS, INTEGERS, spoil_bytes, spoil_document
from benchmarks.fuzz.plants import SPECS, exercise, flight
from loftline.model_file import HEADER

REVERSAL = 300  # the row at which every effect reverses
LEARNT = REVERSAL - 37, REVERSAL + 22  # rows in the file: before a change, and while it is being tracked


def files(target, rng, tell):
    kind, learnt = rng.randrange(len(SPECS)), rng.choice(LEARNT)
    tell(f"spec {kind} after {learnt} rows")
    members = dict(_sound_members(target, kind, learnt))
    how = rng.choices(["bytes", "header", "form", "whole numbers", "any numbers"], [1, 2, 1, 8, 8])[0]
    if how == "header":
        members[HEADER] = json.dumps(spoil_document(rng, json.loads(members[HEADER]), tell), default=list).encode()
    elif how == "form":
        _reform(rng, members, tell)
    elif how != "bytes":
        for _ in range(rng.choice([1, 1, 2])):
            _renumber(rng, members, "iub" if how == "whole numbers" else "iubf", tell)
    with target.name() as name:
        content = archive(members)
        if target.ask("PUT", f"{name}/file", spoil_bytes(rng, content) if how == "bytes" else content).is_success:
            target.counts["accepted"] += 1
            exercise(target, name, learnt)
            target.ask("POST", f"{name}/checkpoints/kept/rollback")
            target.ask("GET", f"{name}/file", expect=200)


def archive(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as zipped:
        for key, content in members.items():
            zipped.writestr(key, content)
    return buffer.getvalue()


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        return {key: zipped.read(key) for key in zipped.namelist()}


@cache
def _sound_members(target, kind, learnt):
    with target.name() as name:
        target.ask("PUT", name, SPECS[kind], 200)
        target.ask("POST", f"{name}/samples", flight(target.read("GET", f"{name}/spec"), 0, learnt, REVERSAL), 200)
        target.ask("PUT", f"{name}/checkpoints/kept", expect=200)
        return members_of(target.ask("GET", f"{name}/file", expect=200).content)


def _live(members):
    """A checkpoint's arrays go through the same checks as these."""
    return [key for key in members if key != HEADER and not key.startswith("checkpoints/")]


def _npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def _renumber(rng, members, kinds, tell):
    arrays = {key: np.load(io.BytesIO(members[key])) for key in _live(members)}
    fields = [(key, field) for key, array in arrays.items() for field in array.dtype.names or [...] if array.size]
    key, field = rng.choice([(key, field) for key, field in fields if arrays[key][field].dtype.kind in kinds])
    values = arrays[key][field]
    at = rng.choice([slice(None), rng.randrange(values.size), 0])
    with np.errstate(all="ignore"):
        near = values.flat[rng.randrange(values.size)] + np.int64(rng.choice([-1, 1]))
        value = rng.choice([near, *(rng.sample(FLOATS if values.dtype.kind == "f" else INTEGERS, 3))])
        values.flat[at] = np.array(value).astype(values.dtype)
    tell(f"{key} {'' if field is ... else field} [{at}] = {value}")
    members[key] = _npy(arrays[key])


def _reform(rng, members, tell):
    key = rng.choice(_live(members))
    array = np.atleast_1d(np.load(io.BytesIO(members.pop(key))))
    forms = {
        "shorter": array[:-1],
        "longer": np.concatenate([array, array]),
        "flat": array.ravel(),
        "in Fortran order": np.asfortranarray(array),
        "swapped": array.astype(array.dtype.newbyteorder()),
        "text": np.full(array.shape, "a"),
        "objects": np.full(array.shape, None),
        "bytes": np.ones(array.shape, np.int8),
        "a scalar": np.float64(1),
        "missing": None,
    }
    form = rng.choice(list(forms))
    tell(f"{key} {form}")
    if forms[form] is not None:
        members[key] = _npy(forms[form])
