"""A dependency that has moved a field stops the import, before any kernel reads memory."""

import pytest
from numba import types
from numba.core.datamodel import default_manager, models

from loftline import packed
from loftline.binary_layout import LayoutError
from loftline.publish import objects


@pytest.mark.parametrize("field", ["_TYPE", "_DATA", "_NDIM", "_SHAPE", "_DTYPE", "_FLAGS", "_DTYPE_CODES"])
def test_a_field_of_numpys_that_has_moved(monkeypatch, field):
    monkeypatch.setattr(objects, field, getattr(objects, field) + 1)
    with pytest.raises(LayoutError, match=r"NumPy's array .* NumPy 2\.\d.*constraints\.txt"):
        objects._check_layout()


@pytest.mark.parametrize(
    "change",
    [
        lambda members: [*members, ("device", types.intp)],
        lambda members: [*members[:5], *members[:4:-1]],
        lambda members: [(name, types.int32 if name == "itemsize" else kind) for name, kind in members],
    ],
    ids=["added", "swapped", "narrowed"],
)
def test_a_field_of_numbas_that_has_changed(monkeypatch, change):
    class ChangedArray(models.StructModel):
        def __init__(self, manager, kind):
            usual = default_manager[kind]
            super().__init__(manager, kind, change(list(zip(usual._fields, usual._members, strict=True))))

    manager = default_manager.copy()
    manager.register(types.Array, ChangedArray)
    monkeypatch.setattr(packed, "default_manager", manager)
    with pytest.raises(LayoutError, match="Numba's tuple of arrays"):
        packed._check_layout()
