"""The demonstration flight again on each baseline, and the table of errors."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loftline.arrays import Floats
from loftline_client.controllers import Indi
from loftline_client.demo.baselines import LinearRls, TunnelModel
from loftline_client.demo.flight import Fault, Record, Source, fly
from loftline_client.simulator import SURFACES, Aircraft, Plan

SETTLED = 10.0  # s: errors before this are those of the prior, not of learning
RECOVERED = 1.0  # s after the fault
MOST_BEHIND = 0.1  # s of unlearnt flight, which is about as long as a fault takes to show

BASELINES: dict[str, Callable[[Aircraft], Source]] = {
    "Fixed model": lambda aircraft: TunnelModel(aircraft, delay=math.inf),
    "RLS with reset": lambda aircraft: LinearRls(aircraft.airframe.spec),
    "True model": lambda aircraft: TunnelModel(aircraft, delay=0),
}


class Entry(NamedTuple):
    flight: Record  # with this model in the loop
    effectiveness: Floats  # this model's, along Loftline's flight, so that all are judged on the same samples


def compare(ours: Record, plan: Plan, fault: Fault, seed: int) -> dict[str, Entry]:
    """Every baseline gets the excitation that Loftline asked for."""
    shaken = np.pad(ours.excitation, ((0, len(plan.excitation) - len(ours.t)), (0, 0)))
    plan, turbulence, sensors = plan._replace(excitation=shaken), ours.aircraft.turbulence, ours.aircraft.sensors
    airframe, entries = ours.aircraft.airframe, {"Loftline": Entry(ours, ours.effectiveness)}
    for name, build in BASELINES.items():
        aircraft = Aircraft(airframe, seed, turbulence=turbulence, sensors=sensors)
        flight = fly(aircraft, plan, build(aircraft), Indi(airframe.spec), fault)
        passenger, estimates = build(aircraft), []
        for x, gyros, t, gains in zip(
            ours.x[:, : len(airframe.spec.inputs)], ours.gyros, ours.t, ours.gains, strict=True
        ):
            aircraft.gains = gains  # which is how a wind-tunnel model hears of the fault
            estimates.append(passenger.step(x, gyros, t).jacobian[:, SURFACES])
        entries[name] = Entry(flight, np.array(estimates))
    return entries


def table(entries: dict[str, Entry], fault: Fault) -> str:
    ours = entries["Loftline"].flight
    lines = [
        f"{'':16}{'Roll-rate tracking, deg/s':>28}{'Jacobian error: Cl_da, Cm_de, Cn_dr':>50}",
        f"{'':16}{'healthy':>14}{'reversed':>14}{'healthy':>25}{'reversed':>25}",
    ]
    for name, (flight, effectiveness) in entries.items():
        tracking = (flight.tracking_error(flight.ideal, *span)[0] for span in ((SETTLED, fault.t), (fault.t,)))
        spans = ((SETTLED, fault.t), (fault.t + RECOVERED,))
        errors = ("".join(f"{e:7.1%}" for e in ours.effectiveness_error(effectiveness, *span)) for span in spans)
        lines.append(f"{name:16}" + "".join(f"{e:14.2f}" for e in tracking) + "".join(f"{e:>25}" for e in errors))
        lines[-1] += f"   crashed at {flight.t[-1]:.0f} s" if flight.aircraft.crashed else ""
    lines.append(f"RMS errors from {SETTLED:g} s on. The Jacobian's leaves out the first {RECOVERED:g} s of the fault.")
    if late := (ours.behind > MOST_BEHIND).mean():
        lines.append(
            f"The learner fell behind the flight, by up to {ours.behind.max():.2f} s and for {late:.1%} of it, "
            "so Loftline's row shows a busy machine too. With --headless, the flight waits for the learner."
        )
    return "\n".join(lines)
