"""The constant and slopes as a version holds them."""

from loftline.arrays import Floats
from loftline.basis.design import Design, scaled
from loftline.jit import kernel
from loftline.learn.changes import slow_error
from loftline.learn.levels import local_error
from loftline.learn.state import Memory


@kernel
def served_affine(design: Design, memory: Memory, out: Floats) -> None:
    """By input, in the user's units, with the gains, the offsets and the present local error in."""
    inputs, surface = design.tables.inputs, memory.surface
    for output in range(len(out)):
        affine, offsets = surface.affine[output], surface.offsets[output]
        settling = memory.status[output].settling
        error = slow_error(memory.changes, output) if settling else local_error(memory.levels[output])
        out[output, 0] = affine[0] + offsets[0] + error
        for k in range(design.outputs[output].slopes):
            index = design.named[output, k]
            gain = surface.gains[output, index]
            out[output, 0] += affine[1 + k] * scaled(inputs, index, inputs[index].centre, gain)
            out[output, 1 + index] = (gain * affine[1 + k] + offsets[1 + k]) / inputs[index].half_range
