"""What a model keeps for each source of samples: its filters and its excitation gate."""

from collections.abc import Sequence

import numpy as np

from loftline.conditioning import Conditioner
from loftline.errors import ModelFileError
from loftline.learn.noise.gate import new_gate
from loftline.saved import Arrays, copy_arrays, prefixed, under
from loftline.spec import Spec

# Eight times a server's connections. Past it, the one silent longest is forgotten; should it return, it restarts.
MAX_STREAMS = 4096


class Stream:
    def __init__(self, spec: Spec) -> None:
        self.conditioner = Conditioner(spec)
        self.gate = new_gate(len(spec.inputs))

    def arrays(self) -> dict[str, np.ndarray]:
        return prefixed("filters", self.conditioner.arrays()) | self.gate._asdict()

    def restore(self, saved: Arrays) -> None:
        self.conditioner.restore(under("filters", saved))
        copy_arrays(saved, self.gate._asdict())


class Streams(dict[str, Stream]):
    """In order of last use."""

    forgotten = 0

    def arrays(self) -> dict[str, np.ndarray]:
        """Each array has a row for each stream, since a file is slow to write thousands of small ones."""
        each = [stream.arrays() for stream in self.values()]
        return {name: np.stack([arrays[name] for arrays in each]) for name in each[0]} if each else {}

    def restore(self, names: Sequence[str], spec: Spec, saved: Arrays) -> None:
        """Filters that another release laid out differently start again, as after a gap."""
        stacks = {key: array for key, array in saved.items() if array.shape[:1] == (len(names),)}
        for number, name in enumerate(names):
            try:
                self.use(name, spec).restore({key: array[number] for key, array in stacks.items()})
            except ModelFileError:
                self[name] = Stream(spec)

    def use(self, name: str, spec: Spec) -> Stream:
        stream = self[name] = self.pop(name) if name in self else Stream(spec)
        if len(self) > MAX_STREAMS:
            del self[next(iter(self))]
            self.forgotten += 1
        return stream
