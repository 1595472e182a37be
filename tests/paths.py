"""Where the repository is, and the public data that may lie beside it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"

needs_public_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside the repository")
