"""Value and Jacobian of every output."""

import numpy as np

from loftline.arrays import Flags, Floats, Ints, Records
from loftline.jit import allocating_kernel


@allocating_kernel
def evaluate_rows(
    inputs: Records, slots: Records, pieces: Records, first_piece: Ints, knots: Floats, extraction: Floats,
    coefficients: Floats, affine: Floats, gains: Floats, rows: Floats, value: Floats, jacobian: Floats, inside: Flags,
) -> None:  # fmt: skip
    basis, slope = np.zeros((len(slots), 8)), np.zeros((len(slots), 8))
    start, lower, digit = np.zeros(len(slots), np.int64), np.zeros(9), np.zeros(8, np.int64)
    for row in range(len(rows)):
        x = rows[row]
        inside[row] = True
        for i in range(len(x)):
            slack = 1e-15 * max(abs(inputs[i].low), abs(inputs[i].high))
            inside[row] &= inputs[i].low - slack <= x[i] <= inputs[i].high + slack
        for s in range(len(slots)):
            slot = slots[s]
            at = inputs[slot.input].neutral if slot.pinned else x[slot.input]
            knot = slot.first_knot
            while knot < slot.first_knot + slot.cells - 1 and at >= knots[knot + 1]:
                knot += 1
            width = knots[knot + 1] - knots[knot]
            u = (at - knots[knot]) / width
            t = min(max(u, 0.0), 1.0)
            start[s] = (knot - slot.first_knot) * slot.step
            lower[:] = 0.0
            lower[1] = 1.0
            for level in range(2, slot.order):
                for j in range(level, 0, -1):
                    lower[j] = (1 - t) * lower[j] + t * lower[j - 1]
            basis[s], slope[s] = 0.0, 0.0
            for j in range(slot.order):
                rate = (slot.order - 1) * (lower[j] - lower[j + 1])
                for k in range(slot.order):
                    basis[s, k] += extraction[knot, j, k] * ((1 - t) * lower[j + 1] + t * lower[j] + (u - t) * rate)
                    slope[s, k] += extraction[knot, j, k] * (0.0 if slot.pinned else rate / width)
        for o in range(len(gains)):
            total = affine[o, 0]
            for i in range(len(x)):
                total += affine[o, 1 + i] * (x[i] - inputs[i].centre)
                jacobian[row, o, i] = affine[o, 1 + i]
            for piece in pieces[first_piece[o] : first_piece[o + 1]]:
                weight = piece.scale
                for k in range(piece.controls):
                    weight *= gains[o, piece.control[k]] if k < piece.live else 1 - gains[o, piece.control[k]]
                if weight == 0:
                    continue
                factor, spline = weight, 0.0
                for k in range(piece.multipliers):
                    factor *= x[piece.multiplier[k]]
                for entry in range(piece.block):
                    index, rest = piece.offset, entry
                    for k in range(piece.rank):
                        rest, digit[k] = divmod(rest, slots[piece.slot[k]].order)
                        index += (start[piece.slot[k]] + digit[k]) * piece.stride[k]
                    for along in range(-1, piece.rank):
                        part = coefficients[index]
                        for k in range(piece.rank):
                            part *= slope[piece.slot[k], digit[k]] if k == along else basis[piece.slot[k], digit[k]]
                        if along < 0:
                            spline += part
                        else:
                            jacobian[row, o, slots[piece.slot[along]].input] += factor * part
                total += factor * spline
                for along in range(piece.multipliers):
                    part = weight * spline
                    for k in range(piece.multipliers):
                        part *= 1.0 if k == along else x[piece.multiplier[k]]
                    jacobian[row, o, piece.multiplier[along]] += part
            value[row, o] = total
