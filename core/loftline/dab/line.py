"""The mathematics of one line of coefficients across one knot, shared by the CPU and GPU kernels.

Continuity r ties `shared` = r + 1 Bernstein coefficients on each side of a knot to `shared` B-spline coefficients.
Those are the control points of one Bézier curve over both cells, and the two sides are its halves. Sides are listed
from the knot outwards. `below` and `above` are the cells' widths as fractions of their sum.

`join` and `split` call nothing, so that the CUDA compiler can take them as they are.
"""

from loftline.jit import inline

Four = tuple[float, float, float, float]  # only the first `shared` count; the rest are zero

# The reciprocal of a smaller sum of weights could overflow, so it counts as none.
NEGLIGIBLE_WEIGHT = 1e-300


@inline
def join(
    shared: int, below: float, above: float, left_weight: float, right_weight: float, left: Four, right: Four
) -> Four:
    """The c that minimises the weighted squared distance of `split(c)` from the two sides."""
    total = left_weight + right_weight
    a, b = (left_weight / total, right_weight / total) if total > NEGLIGIBLE_WEIGHT else (0.5, 0.5)
    l0, l1, l2, l3 = left
    r0, r1, r2, r3 = right
    if shared == 1:
        return a * l0 + b * r0, 0.0, 0.0, 0.0
    if shared == 2:
        kink = a * l0 + b * r0 - above * l1 - below * r1
        gain = 1.0 / (a * b + above * above * b + below * below * a)
        return l1 + kink * (above * b * gain), r1 + kink * (below * a * gain), 0.0, 0.0

    # Solve for the Taylor coefficients g at the knot. Their normal matrix is a sum of two diagonal scalings of one
    # small integer matrix, so elimination is as accurate for extreme weights and widths as for even ones.
    x, y = -below, above
    a1, b1 = a * x, b * y
    a2, b2 = a1 * x, b1 * y
    a3, b3 = a2 * x, b2 * y
    fourth = 1.0 if shared == 4 else 0.0
    m1, m2, m3 = a1 + b1, a2 + b2, a3 + b3
    m4, m5, m6 = a3 * x + b3 * y, a3 * x * x + b3 * y * y, a3 * x * x * x + b3 * y * y * y
    n01, n02, n03 = (3 + 3 * fourth) * m1, (1 + 3 * fourth) * m2, fourth * m3
    p0 = 1.0 / (3 + fourth)
    n12, n13 = (2 + 9 * fourth) * m3 - n01 * p0 * n02, 3 * fourth * m4 - n01 * p0 * n03
    p1 = 1.0 / ((5 + 9 * fourth) * m2 - n01 * p0 * n01)
    n23 = 3 * fourth * m5 - n02 * p0 * n03 - n12 * p1 * n13
    p2 = 1.0 / ((1 + 9 * fourth) * m4 - n02 * p0 * n02 - n12 * p1 * n12)
    p3 = 1.0 / (m6 - n03 * p0 * n03 - n13 * p1 * n13 - n23 * p2 * n23)
    h0 = a * (l0 + l1 + l2 + l3) + b * (r0 + r1 + r2 + r3)
    h1 = a1 * (l1 + 2 * l2 + 3 * l3) + b1 * (r1 + 2 * r2 + 3 * r3) - n01 * p0 * h0
    h2 = a2 * (l2 + 3 * l3) + b2 * (r2 + 3 * r3) - n02 * p0 * h0 - n12 * p1 * h1
    g3 = p3 * (a3 * l3 + b3 * r3 - n03 * p0 * h0 - n13 * p1 * h1 - n23 * p2 * h2)
    g2 = p2 * (h2 - n23 * g3)
    g1 = p1 * (h1 - n12 * g2 - n13 * g3)
    g0 = p0 * (h0 - n01 * g1 - n02 * g2 - n03 * g3)

    # Control point j is the blossom at j copies of y, and the rest x.
    xx, xy, yy = g0 + 2 * x * g1 + x * x * g2, g0 + (x + y) * g1 + x * y * g2, g0 + 2 * y * g1 + y * y * g2
    if shared == 3:
        return xx, xy, yy, 0.0
    slope_xx, slope_yy = g1 + 2 * x * g2 + x * x * g3, g1 + 2 * y * g2 + y * y * g3
    return xx + x * slope_xx, xx + y * slope_xx, yy + x * slope_yy, yy + y * slope_yy


@inline
def split(shared: int, below: float, above: float, c: Four) -> tuple[Four, Four]:
    """E c: the left and right sides, by de Casteljau's subdivision."""
    c0, c1, c2, c3 = c
    if shared == 1:
        return (c0, 0.0, 0.0, 0.0), (c0, 0.0, 0.0, 0.0)
    d0 = above * c0 + below * c1
    if shared == 2:
        return (d0, c0, 0.0, 0.0), (d0, c1, 0.0, 0.0)
    d1 = above * c1 + below * c2
    e0 = above * d0 + below * d1
    if shared == 3:
        return (e0, d0, c0, 0.0), (e0, d1, c2, 0.0)
    d2 = above * c2 + below * c3
    e1 = above * d1 + below * d2
    middle = above * e0 + below * e1
    return (middle, e0, d0, c0), (middle, e1, d2, c3)
