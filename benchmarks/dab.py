"""The DAB pass beside a copy of its array, and the paper's corner-by-corner coefficient order beside the plain one."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.options import is_quick
from benchmarks.timing import alternate, print_table
from loftline import dab
from loftline.dab.cubic import plain_order, project_cubic
from loftline.jit import kernel
from loftline.spec import Axis

SIZES = [(rank, cells) for rank in (3, 4, 5) for cells in (2, 4, 8)] + [(7, 2)]
PAPER_SECONDS = {(5, 8): 5.23}  # Meyer and de Visser's MATLAB pass on a Ryzen 3600: quoted, not run here
COPY_TARGETS = {(4, 8): 6, (5, 8): 4}


class Spline:
    """Random coefficients and weights, and what the per-vertex pass needs."""

    def __init__(self, rank, cells, degree=3, continuity=1):
        rng = np.random.default_rng(0)
        self.local = rng.standard_normal((cells,) * rank + (degree + 1,) * rank)
        self.weights = rng.uniform(0.5, 2, (cells,) * rank)
        axis = Axis(0, tuple(range(cells + 1)), degree, continuity)
        self.plan = dab.plan_passes([((axis,) * rank, 0, 0, 0)])
        self.vertices = np.arange(dab.vertex_count(self.plan))
        self.reduced = np.empty(axis.size**rank)
        self.repeats = max(1, min(200, 2_000_000 // self.local.size))

    def by_vertex(self, smoother, local, vertices=None):
        chosen = self.vertices if vertices is None else vertices
        smoother.run(self.plan, local.ravel(), self.weights.ravel(), chosen, self.reduced, True)


def whole_pass(rank, cells, rounds):
    spline = Spline(rank, cells)
    project, in_place = partial(dab.project, spline.local, spline.weights), spline.local.copy()
    spline.by_vertex(dab.Smoother(), in_place)
    assert np.abs(project() - in_place).max() < 1e-11 and np.array_equal(project(), project(workers=2))
    pools = [partial(spline.by_vertex, dab.Smoother(workers), in_place) for workers in (1, 2)]
    rivals = spline.local.copy, project, partial(project, workers=2), *pools
    copy, one, two, vertex_one, vertex_two = alternate(*rivals, rounds=rounds, repeats=spline.repeats)
    paper = round(PAPER_SECONDS[rank, cells] / one) if (rank, cells) in PAPER_SECONDS else ""
    against = one / copy, COPY_TARGETS.get((rank, cells), ""), paper, one / two
    return f"{rank}-D, {cells}", 1e3 * copy, 1e3 * one, *against, 1e3 * vertex_one, vertex_one / vertex_two


def other_shapes(rank, cells, degree, continuity, rounds):
    spline = Spline(rank, cells, degree, continuity)
    knots = [np.cumsum(np.random.default_rng(k).uniform(0.5, 2, cells + 1)) for k in range(rank)]
    project = partial(dab.project, spline.local, spline.weights, knots, continuity)
    by_vertex = partial(spline.by_vertex, dab.Smoother(), spline.local.copy())
    times = alternate(spline.local.copy, project, by_vertex, rounds=rounds, repeats=spline.repeats)
    each = (1e9 * seconds / spline.local.size for seconds in times)
    return f"{rank}-D, {cells}", degree, continuity, *each, round(1e9 * times[2] / len(spline.vertices))


@kernel
def pass_in_order(plan, local, weights, vertices, reduced, scratch, order):
    """The product's own kernel, on coefficients that lie in this order within each cell."""
    for vertex in vertices:
        project_cubic(plan.splines[0], plan.widths, vertex, local, weights, reduced, True, scratch, order)


def coefficient_orders(rank, cells, rounds):
    spline, block, rng = Spline(rank, cells), 4**rank, np.random.default_rng(0)
    # Corner by corner, a cell is (side along each axis, place within the corner along each axis).
    places = np.arange(block).reshape((2, 2) * rank).transpose(*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)).ravel()
    plain, cornered = spline.local.ravel(), spline.local.reshape(-1, block)[:, places].ravel()
    layouts = (plain, plain_order.py_func(rank)), (cornered, (2**rank - 4, 2, 2**rank, 2))

    def run(local, order, shares):
        state = spline.plan, local, spline.weights.ravel()
        list(
            pool.map(
                lambda own: pass_in_order(*state, own, spline.reduced, dab.new_scratch(spline.plan), order), shares
            )
        )

    def as_learnt():
        """Many passes, each over the vertices of the scattered cells that one block's replay leaves."""
        seen, out = np.zeros(len(spline.vertices), np.bool_), np.empty_like(spline.vertices)
        for _ in range(1 + cells**rank // 2000):
            yield out[: dab.vertices_of_cells(spline.plan, rng.integers(cells**rank, size=85), seen, out)].copy()

    patterns = {
        "as learning visits them": [np.concatenate(list(as_learnt()))],
        "in order": [spline.vertices],
        "at random": [rng.permutation(spline.vertices)],
        "two workers, a half each": np.array_split(spline.vertices, 2),
        "two workers, alternate vertices": [spline.vertices[::2].copy(), spline.vertices[1::2].copy()],
    }
    with ThreadPoolExecutor(2) as pool:
        for name, shares in patterns.items():
            times = alternate(*(partial(run, *layout, shares) for layout in layouts), rounds=rounds)
            assert np.array_equal(plain.reshape(-1, block)[:, places].ravel(), cornered)
            yield f"{rank}-D, {cells}", name, 1e3 * times[0], 1e3 * times[1], times[0] / times[1]


def main():
    quick = is_quick(__doc__, "tiny sizes, to see that it runs")
    rounds = 1 if quick else 7
    header = "copy, ms", "project, ms", "copies", "target", "times faster than the paper", "gain on two workers"
    print_table(
        "A whole weighted pass, cubic C1",
        ("Cells an axis", *header, "by vertex, in place, ms", "its gain on two workers"),
        (whole_pass(*size, rounds) for size in (SIZES[:2] if quick else SIZES)),
    )
    shapes = [
        (1, 10_000, 3, 1),
        (2, 100, 3, 1),
        (4, 16, 1, 0),
        (4, 10, 2, 0),
        (4, 5, 5, 2),
        (3, 12, 7, 3),
        (7, 3, 1, 0),
    ]
    print_table(
        "Other shapes, in ns a coefficient; `project` has uneven knots",
        ("Cells an axis", "degree", "continuity", "copy", "project", "by vertex", "ns a vertex"),
        (other_shapes(rank, 2 if quick else cells, *rest, rounds) for rank, cells, *rest in shapes),
    )
    print_table(
        "Coefficient order",
        ("Cells an axis", "vertices", "plain, ms", "corner by corner, ms", "its gain"),
        (
            row
            for size in ([(3, 3)] if quick else [(3, 8), (3, 40), (4, 8), (5, 4), (5, 8)])
            for row in coefficient_orders(*size, rounds)
        ),
    )


if __name__ == "__main__":
    main()
