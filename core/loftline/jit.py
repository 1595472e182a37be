"""How kernels are compiled: serial, without the GIL, and cached on disk."""

import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from inspect import ismodule
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

from loftline.linking import Callee, Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

# Everything but `nnan` and `ninf`, which would compile away the checks for NaN and infinity.
FASTMATH = {"contract", "reassoc", "nsz", "arcp"}

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "fastmath": FASTMATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "forceinline": False,  # or a kernel would inherit it from whichever helper called it first
}

BRIEF_ROWS = 16  # see `brief_slices`

_FROM_IMPORT = re.compile(rb"^from (loftline\.[\w.]+) import", re.MULTILINE)  # a constant does not know its module

CACHE_ROOT = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("loftline"))


def kernel(function: Function) -> Function:
    """Compile a kernel that allocates nothing. It pays for no reference counting on the arrays that it is given."""
    return _compile(function, _nrt=False)


def inline(function: Function) -> Function:
    """As `kernel`, for a small helper that must be merged into its callers' loops. Python cannot call it."""
    return cast(Function, Callee(function, _OPTIONS | {"_nrt": False, "forceinline": True}))


def brief(function: Function) -> Function:
    """Make a kernel keep the GIL: a busy thread would hold on to it for longer than the call takes."""
    cast(Any, function).targetoptions["nogil"] = False
    return function


def brief_slices(rows: int) -> Iterator[slice]:
    """Few enough rows at a time that a `brief` kernel holds up no other thread."""
    return (slice(start, start + BRIEF_ROWS) for start in range(0, rows, BRIEF_ROWS))


def allocating_kernel(function: Function) -> Function:
    """Compile a kernel that creates arrays. Only another allocating kernel may be given them."""
    return _compile(function, _nrt=True)


class EntryPoint:
    """Calls a kernel without working out its arguments' types each time, which takes a microsecond for six arrays.

    Nothing checks them after the first call, so they must be the same in every call.
    """

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher
        self._compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._compiled is None:
            self._compiled = self._dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return self._compiled(*arguments)


def _compile(function: Function, **options: bool) -> Function:
    compiled = Kernel(function, _OPTIONS | options)
    # Numba notices edits only to a kernel's own file, so the folder's name covers the files of its callees too.
    if is_writable(folder := CACHE_ROOT / _fingerprint(function.__module__)):
        users_choice, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = users_choice
    return cast(Function, compiled)


@cache
def _fingerprint(module: str) -> str:
    """A hash of the module's source, and of every Loftline module that defines something it imports."""
    seen, queue = set(), [module]
    while queue:
        if (name := queue.pop()) not in seen:
            seen.add(name)
            named = (sys.modules.get(found.decode()) for found in _FROM_IMPORT.findall(_source(name)))
            homes = map(_home, [*vars(sys.modules[name]).values(), *named])
            queue += [home for home in homes if isinstance(home, str) and home.startswith("loftline.")]
    return hashlib.sha256(b"".join(map(_source, sorted(seen)))).hexdigest()[:16]


@cache
def _source(module: str) -> bytes:
    return Path(sys.modules[module].__file__ or "").read_bytes()


def _home(value: object) -> object:
    """A package is left out: what it holds depends on what has been imported so far."""
    return value.__name__ if ismodule(value) and not hasattr(value, "__path__") else getattr(value, "__module__", None)


@cache
def is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)
