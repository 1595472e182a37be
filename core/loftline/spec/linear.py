"""A spec's plainest relative, for whatever needs its signals but not its splines."""

from loftline.spec.reader import read_spec
from loftline.spec.schema import Spec


def linear_spec(spec: Spec) -> Spec:
    """The same signals and conditioning, with each output a plain sum of the inputs that it names."""
    mapping = spec.to_mapping()
    for output, named in zip(mapping["outputs"], spec.slopes, strict=True):
        output["formula"] = " + ".join(spec.input_names[index] for index in named)
    return read_spec(mapping)
