import ast
import re
import subprocess
import sys

import pytest

from tests.paths import ROOT

NETWORK_AND_CLOCK = {"asyncio", "fastapi", "httpx", "socket", "starlette", "time", "uvicorn", "websockets"}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.split(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("core", {"loftline_service", "loftline_client", "loftline_cli"} | NETWORK_AND_CLOCK),
        ("service", {"loftline_client", "loftline_cli"}),
        ("clients", {"loftline_service", "loftline_cli"}),
        ("cli", set()),
        ("benchmarks", set()),
    ],
)
def test_imports_run_one_way(folder, forbidden):
    paths, forbidden = list((ROOT / folder).rglob("*.py")), forbidden | ({"tests", "benchmarks"} - {folder})
    assert paths
    assert [(path.name, name) for path in paths for name in imported(path) if name in forbidden] == []


def test_only_the_estimator_asks_which_level_is_which():
    paths = (ROOT / "core/loftline/learn").rglob("*.py")
    outside = [path for path in paths if path.parent.name not in ("estimator", "coarse", "detail")]
    asking = re.compile(r"\.(detail|bare|coarse(?!\.basis))\b")
    assert outside
    assert [path.name for path in outside if asking.search(path.read_text())] == []


def test_the_client_loads_neither_numba_nor_fastapi():
    code = "import sys, loftline_client; print(*{'numba', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
