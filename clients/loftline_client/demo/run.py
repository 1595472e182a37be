"""The demonstration: an F-16 flies on what a service learns, and its aileron reverses."""

import webbrowser
from pathlib import Path

from loftline_client import Client, connect
from loftline_client.address import Address
from loftline_client.controllers import Indi
from loftline_client.demo.comparison import compare, table
from loftline_client.demo.flight import MOST_UNLEARNT, Fault, fly, in_real_time, surface_excitation
from loftline_client.demo.plot import save_plot
from loftline_client.demo.served import Served
from loftline_client.simulator import F16, LIGHT_TURBULENCE, REALISTIC, STEP, Aircraft, sweep_plan

PROGRESS_ROWS = round(5 / STEP)  # a line every 5 s


def run_demo(url: str, name: str, headless: bool, seconds: float, seed: int, plot: Path) -> None:
    """Fly, with the fault at half time; then print the errors and save the plot."""
    aircraft = Aircraft(F16, seed, turbulence=LIGHT_TURBULENCE, sensors=REALISTIC)
    controller, excitation = Indi(F16.instrumented_spec), surface_excitation(F16, seed)
    plan = sweep_plan(F16, seed, seconds)
    fault = Fault(seconds / 2, (-1.0, 1.0, 1.0))
    with connect(url, name, spec=F16.instrumented_spec) as link, Client(url) as client:
        if not headless:
            page = f"{Address(url, None, None).http}/#{name}"
            print(f"Watch it at {page}")
            webbrowser.open(page)
        print(f"Flying the F-16 for {seconds:g} s on the model {name!r}. Its aileron reverses at {fault.t:g} s.")
        pace = (lambda row: link.keep_within(MOST_UNLEARNT)) if headless else in_real_time(STEP)

        def after_step(row: int) -> None:
            pace(row)
            if (row + 1) % PROGRESS_ROWS == 0:
                print(
                    f"{(row + 1) * STEP:5.0f} s   alpha {aircraft.simulation['aero/alpha-deg']:4.1f} deg   "
                    f"Cl_da {controller.effectiveness[0, 0]:+.4f}   Cm_de {controller.effectiveness[1, 1]:+.3f}   "
                    f"excitation {excitation.levels.mean():4.0%}   "
                    f"aileron {'reversed' if aircraft.gains[0] < 0 else 'healthy'}",
                    flush=True,
                )

        flight = fly(aircraft, plan, Served(link, client, name), controller, fault, after_step, excitation)
        link.flush()
        events = link.events
    for event in events:
        blamed = event.control is not None and event.gain is not None
        cause = f", {event.control} at a gain of {event.gain:.2f}" if blamed else ""
        print(f"Event at {event.t:.2f} s: {event.kind} in {', '.join(event.outputs)}{cause}")
    print("Flying the same task on the baselines...", flush=True)
    entries = compare(flight, plan, fault, seed)
    print(f"\n{table(entries, fault)}\n")
    save_plot(entries, fault, [event.t for event in events], plot)
    print(f"Saved {plot}")
