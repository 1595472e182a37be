"""Fuzz a real server with frames, bodies, formulas, specs and model files. Prints each fault with its case's number."""

import os

from benchmarks.fuzz.files import files
from benchmarks.fuzz.frames import MESSAGES, bodies, frames
from benchmarks.fuzz.specs import formulas, specs
from benchmarks.fuzz.target import MIB, Target
from benchmarks.options import quick_parser
from benchmarks.timing import print_table
from loftline.jit import CACHE_ROOT

CASES = {frames: 100, bodies: 100, formulas: 500, specs: 1000, files: 2000}
QUICK = 50  # times fewer


def main():
    parser = quick_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=[case.__name__ for case in CASES])
    parser.add_argument("--first", type=int, default=0, help="the first case's number")
    parser.add_argument("--cases", type=int, help="of each kind")
    parser.add_argument("--check-bounds", action="store_true", help="compile kernels that check every index")
    options, rows = parser.parse_args(), []
    if options.check_bounds:  # Numba's cache cannot tell the two builds apart
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(CACHE_ROOT / "checked"))
    with Target(max_model_bytes=256 * MIB) as target:
        for case, usual in CASES.items():
            if options.only and case.__name__ not in options.only:
                continue
            count, faults = options.cases or usual // (QUICK if options.quick else 1), 0
            for fault in target.run(case, range(options.first, options.first + count)):
                print(fault, flush=True)
                faults += 1
            inputs = count * (MESSAGES if case in (frames, bodies) else 1)
            rows.append((case.__name__, inputs, target.counts.pop("accepted", 0), faults))
    print_table("Fuzzing", ("Kind", "Inputs", "Accepted", "Cases with a fault"), rows)
    raise SystemExit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
