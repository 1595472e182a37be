"""Ten minutes of the F-16 sweeping the same envelope: what excitation on demand saves, and what that costs."""

import numpy as np
from scipy.stats import gmean

from benchmarks.closed_loop import fly_loftline
from benchmarks.flight_options import parser_for, service_for
from benchmarks.timing import print_table
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import LinearRls
from loftline_client.demo.flight import fly, surface_excitation
from loftline_client.simulator import F16, LIGHT_TURBULENCE, REALISTIC, Aircraft, sweep_plan

SETTLED = 0.1  # the share of the flight that errors leave out


def mission(seed, seconds, floor, url=None):
    """The excitation's RMS in degrees, and the errors in % of Loftline, and of RLS flying on that same excitation."""
    plan, spec = sweep_plan(F16, seed, seconds), F16.instrumented_spec
    first, second = (Aircraft(F16, seed, turbulence=LIGHT_TURBULENCE, sensors=REALISTIC) for _ in range(2))
    ours, _ = fly_loftline(url, first, plan, Indi(spec), surface_excitation(F16, seed, floor=floor))
    theirs = fly(second, plan._replace(excitation=ours.excitation), LinearRls(F16.spec), Indi(F16.spec))
    errors = (flight.effectiveness_error(flight.effectiveness, SETTLED * seconds) for flight in (ours, theirs))
    return np.degrees(np.sqrt(np.mean(ours.excitation**2))), *(100 * gmean(error) for error in errors)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    seeds, seconds = (range(1), 20) if options.quick else (range(options.seeds), 600)
    with service_for(options) as url:
        rows = (
            (name, *np.median([mission(seed, seconds, floor, url) for seed in seeds], axis=0))
            for name, floor in (("Constant", 1), ("On demand", 0))
        )
        title = f"Error in Cl_da, Cm_de and Cn_dr (their geometric mean; median of {len(seeds)} seeds)"
        print_table(title, ("Excitation", "RMS, deg", "Loftline, %", "RLS, %"), rows)


if __name__ == "__main__":
    main()
