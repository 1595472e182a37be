"""Rules that tie the conditioning and rigid-body tables to the inputs and outputs."""

import numpy as np

from loftline.errors import SpecError, about
from loftline.spec import limits
from loftline.spec.formula import input_index
from loftline.spec.schema import RigidBody, Spec

_SYMMETRY_TOLERANCE = 1e-6  # of the largest entry: the digits that people copy


def check_conditioning(spec: Spec) -> None:
    cutoff, highpass = spec.conditioning.cutoff_hz, spec.conditioning.highpass_hz
    if highpass is None:
        return
    if cutoff is not None and highpass >= cutoff:
        raise SpecError(f"highpass_hz is {highpass}; it must be below cutoff_hz, which is {cutoff}")
    for output, terms in zip(spec.outputs, spec.terms, strict=True):
        if terms:
            raise SpecError(
                f"highpass_hz removes the slow part of each input, which the splines and products of {output.name!r} "
                "need to know where they are. Use it only with formulas that are plain sums of inputs"
            )


def check_roles(spec: Spec) -> None:
    for index, entry in enumerate(spec.inputs):
        with about(f"input {entry.name!r}"):
            if entry.instrument and index in spec.named_inputs:
                raise SpecError("it is an instrument, so no formula may name it")
            if entry.command is not None and input_index(entry.command, spec.inputs) in spec.controls:
                raise SpecError(f"its command, {entry.command!r}, must be an input that is not a control")


def check_rigid_body(body: RigidBody, spec: Spec) -> None:
    if len(set(body.outputs) & set(spec.output_names)) != 3:
        raise SpecError(
            f"outputs must be three of {', '.join(spec.output_names)}: the roll, pitch and yaw coefficients"
        )
    for output in spec.outputs:
        if output.differentiate and output.name in body.outputs:
            raise SpecError(f"it differentiates the gyro in {output.name!r} itself; remove differentiate there")
    for name in body.thrust_moments:
        if name not in body.outputs:
            raise SpecError(f"thrust_moments has the key {name!r}; its keys are among {', '.join(body.outputs)}")
    for name in body.thrust_moments.values():
        input_index(name, spec.inputs)
    if spec.inputs[input_index(body.dynamic_pressure, spec.inputs)].high <= 0:
        raise SpecError(f"the range of the dynamic pressure, {body.dynamic_pressure!r}, must reach above zero")
    inertia = np.array(body.inertia)
    size = np.abs(inertia).max()
    symmetric = size <= limits.MAX_BOUND and np.abs(inertia - inertia.T).max() <= _SYMMETRY_TOLERANCE * size
    if not (symmetric and np.linalg.eigvalsh(inertia)[0] > 0):
        raise SpecError("inertia must be a finite, symmetric, positive definite 3 by 3 matrix")
