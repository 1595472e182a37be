"""What a model keeps for each source of samples: its filters and its excitation gate."""

from collections.abc import Mapping

import numpy as np

from loftline.conditioning import Conditioner
from loftline.errors import ModelFileError
from loftline.learn.noise.gate import new_gate
from loftline.saved import copy_arrays, prefixed, under
from loftline.spec import Spec

MAX_STREAMS = 256  # the one that has been silent longest is forgotten; should it return, its filters restart


class Stream:
    def __init__(self, spec: Spec) -> None:
        self.conditioner = Conditioner(spec)
        self.gate = new_gate(len(spec.inputs))

    def arrays(self) -> dict[str, np.ndarray]:
        return prefixed("filters", self.conditioner.arrays()) | self.gate._asdict()

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        self.conditioner.restore(under("filters", saved))
        copy_arrays(saved, self.gate._asdict())


class Streams(dict[str, Stream]):
    """In order of last use."""

    def restore(self, name: str, spec: Spec, saved: Mapping[str, np.ndarray]) -> None:
        """Filters that another release laid out differently start again, as after a gap."""
        try:
            self.use(name, spec).restore(saved)
        except ModelFileError:
            self[name] = Stream(spec)

    def use(self, name: str, spec: Spec) -> Stream:
        stream = self[name] = self.pop(name) if name in self else Stream(spec)
        if len(self) > MAX_STREAMS:
            del self[next(iter(self))]
        return stream
