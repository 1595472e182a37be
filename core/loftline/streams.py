"""What a model keeps for each source of samples: its conditioning, and the learner's own filters."""

from collections.abc import Sequence

import numpy as np

from loftline.arrays import Records
from loftline.conditioning import Actuators, Conditioner
from loftline.errors import ModelFileError
from loftline.learn.source import RESTART, check_source, new_source
from loftline.lru import LruDict
from loftline.packed import Packed
from loftline.saved import Arrays, copy_arrays, flatten, prefixed, under
from loftline.spec import Spec

# Eight times a server's connections, or as many as fit in these bytes, but no fewer than the last.
# Past that, the one silent longest is forgotten; should it return, it restarts.
MAX_STREAMS, MAX_STREAM_BYTES, LEAST_STREAMS = 4096, 64 << 20, 16


class Stream:
    def __init__(self, spec: Spec, places: Records, name: str) -> None:
        self.conditioner = Conditioner(spec, wide=True)
        self.actuators: Actuators | None = None  # for `Model.positions`, which few call
        self.source = Packed(new_source(spec, places, name))

    def arrays(self) -> dict[str, np.ndarray]:
        return prefixed("filters", self.conditioner.arrays()) | dict(flatten("source", self.source.value))

    def restore(self, saved: Arrays) -> None:
        self.conditioner.restore(under("filters", saved))
        copy_arrays(saved, dict(flatten("source", self.source.value)))
        check_source(self.source.value)


class Streams(LruDict[Stream]):
    def __init__(self, spec: Spec, places: Records) -> None:
        self._spec, self._places = spec, places
        self._bytes_each = sum(array.nbytes for array in self._new("").arrays().values())
        super().__init__(min(max(MAX_STREAM_BYTES // self._bytes_each, LEAST_STREAMS), MAX_STREAMS))

    def _new(self, name: str) -> Stream:
        return Stream(self._spec, self._places, name)

    @property
    def nbytes(self) -> int:
        return len(self) * self._bytes_each

    def arrays(self) -> dict[str, np.ndarray]:
        """Each array has a row for each stream, since a file is slow to write thousands of small ones."""
        each = [stream.arrays() for stream in self.values()]
        return {name: np.stack([arrays[name] for arrays in each]) for name in each[0]} if each else {}

    def restore(self, names: Sequence[str], saved: Arrays) -> None:
        """Filters that another release laid out differently start again, as after a gap."""
        stacks = {key: array for key, array in saved.items() if array.shape[:1] == (len(names),)}
        for number, name in enumerate(names):
            try:
                self.use(name).restore({key: array[number] for key, array in stacks.items()})
            except ModelFileError:
                self[name] = self._new(name)

    def restart_learning(self) -> None:
        """The model has been replaced, so what its filters hold is another's."""
        for stream in self.values():
            stream.source.value.status["epoch"] = RESTART
