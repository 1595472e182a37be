"""Rate tracking after a fault, with each model in the loop; detection delay; and false alarms in a healthy hour.

Sensors are realistic. Loftline runs as a real service, kept within two samples of the flight. Nothing here is a timing.
"""

import argparse
import itertools
import math
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from multiprocessing import get_context
from typing import NamedTuple
from uuid import uuid4

import numpy as np

import loftline
import loftline_client
from benchmarks.timing import print_table
from loftline_client.controllers import Indi, Ndi
from loftline_client.demo.baselines import Answer, LinearRls, RlsTuning, TunnelModel
from loftline_client.demo.flight import MOST_UNLEARNT, Fault, fly, surface_excitation
from loftline_client.demo.served import Served
from loftline_client.simulator import AIRFRAMES, F16, LIGHT_TURBULENCE, REALISTIC, Aircraft, random_plan, sweep_plan
from loftline_service.launch import local_service

FAULT_TIMES = (40, 65)  # s: anywhere in one sweep of alpha
AFTER_FAULT = 30.0  # s
CONTROLLERS = {"INDI": Indi, "NDI": Ndi}
FAULTS = {"aileron reversed": ((-1.0, 1.0, 1.0), 0), "elevator at 30 %": ((1.0, 0.3, 1.0), 1)}  # gains, axis judged
LEARNERS = ("RLS", "Loftline")
PARTS = ("faults", "healthy")


class Case(NamedTuple):
    airframe: str
    turbulence: int
    controller: str
    fault: str


class Result(NamedTuple):
    about_command: float  # deg/s
    about_ideal: float  # deg/s
    delay: float  # s of flight from the fault until the client has the event
    false_alarms: int


class InProcess:
    """A model that answers as a link does, with no service."""

    def __init__(self, spec):
        self.model = loftline.Model(spec)

    def step(self, x, y, t):
        positions = self.model.positions(x, t)
        estimate, assessment = self.model.evaluate(positions), self.model.assess(positions)
        self.model.learn(x, y, t)
        trust = assessment.identified, assessment.jacobian_std, assessment.unavailable
        return Answer(positions, estimate.value, estimate.jacobian, *trust)

    def health(self):
        return self.model.health

    @property
    def events(self):
        return self.model.events


class Lockstep(Served):
    """Waits for the learner, since these flights outrun real time."""

    def step(self, x, y, t):
        self.link.keep_within(MOST_UNLEARNT)
        return super().step(x, y, t)


@contextmanager
def fresh_model(url, spec):
    if url is None:
        yield InProcess(spec)
        return
    name = uuid4().hex
    with loftline_client.Client(url) as client:
        with loftline_client.connect(url, name, spec=spec) as link:
            yield Lockstep(link, client, name)
        client.delete(name)


def fly_loftline(url, aircraft, plan, controller, excitation, fault=None):
    """The record, and the flight time at which each event became known. An event's own time may be backdated."""
    with fresh_model(url, aircraft.airframe.instrumented_spec) as source:
        alarms = []

        def after_step(row):
            alarms.extend([(row + 1) * aircraft.airframe.step] * (len(source.events) - len(alarms)))

        return fly(aircraft, plan, source, controller, fault, after_step, excitation), alarms


def run(case, model, seed, url=None, tuning=None):
    """Every model gets the same constant multisine, since shaking is itself a tracking error."""
    airframe, (gains, axis) = AIRFRAMES[case.airframe], FAULTS[case.fault]
    fault = Fault(float(np.random.default_rng(seed).uniform(*FAULT_TIMES)), gains)
    aircraft = Aircraft(airframe, seed, turbulence=case.turbulence, sensors=REALISTIC)
    plan = sweep_plan(airframe, seed, fault.t + AFTER_FAULT)
    controller = CONTROLLERS[case.controller](airframe.instrumented_spec)
    excitation = surface_excitation(airframe, seed, floor=1)
    if model == "Loftline":
        flight, alarms = fly_loftline(url, aircraft, plan, controller, excitation, fault)
    elif model == "RLS":
        rls = LinearRls(airframe.instrumented_spec, tuning or RlsTuning())
        flight, alarms = fly(aircraft, plan, rls, controller, fault, excitation=excitation), rls.alarms
    else:
        tunnel = TunnelModel(aircraft, delay=0.0)
        flight, alarms = fly(aircraft, plan, tunnel, controller, fault, excitation=excitation), []
    if flight.t[-1] <= fault.t:
        return Result(math.inf, math.inf, math.inf, len(alarms))
    return Result(
        *(flight.tracking_error(target, fault.t)[axis] for target in (flight.wanted, flight.ideal)),
        delay=min((t - fault.t for t in alarms if t >= fault.t), default=math.inf),
        false_alarms=sum(t < fault.t for t in alarms),
    )


def faults(pool, cases, seeds, url):
    jobs = {
        (case, model): [pool.submit(run, case, model, seed, url) for seed in seeds]
        for case in cases
        for model in ("True", *LEARNERS)
    }
    results = {key: Result(*np.transpose([job.result() for job in group])) for key, group in jobs.items()}

    def row(case):
        true = results[case, "True"]

        def ratio(model, measure="about_command"):
            return f"{np.median(getattr(results[case, model], measure) / getattr(true, measure)):.2f}"

        ratios = *map(ratio, LEARNERS), *(ratio(model, "about_ideal") for model in LEARNERS)
        learners = [results[case, model] for model in LEARNERS]
        delays = (f"{np.median(one.delay):.2f}, {one.delay.max():.2f}".replace("inf", "none") for one in learners)
        alarms = ", ".join(f"{one.false_alarms.sum():.0f}" for one in learners)
        flight = f"{case.airframe.upper()}, {air(case.turbulence)}"
        return flight, case.controller, case.fault, f"{np.median(true.about_command):.2f}", *ratios, *delays, alarms

    header = "Flight", "Controller", "Fault", "True, deg/s", *LEARNERS, "RLS, ideal", "Loftline, ideal"
    header += "RLS delay", "Loftline delay", "Alarms before the fault"
    title = f"RMS rate error over the true model's (median of {len(seeds)} seeds), and delay in s (median, worst)"
    print_table(title, header, map(row, cases))


def air(turbulence):
    return "turbulence" if turbulence else "calm"


def healthy(url, turbulence, seconds):
    """Alarms over random manoeuvres through the whole envelope. RLS rides along on the same samples."""
    aircraft, rls = Aircraft(F16, turbulence=turbulence, sensors=REALISTIC), LinearRls(F16.instrumented_spec)
    plan, excitation = random_plan(F16, 0, seconds), surface_excitation(F16, 0, share=1, floor=1)
    flight, alarms = fly_loftline(url, aircraft, plan, Indi(F16.instrumented_spec), excitation)
    for reading in zip(flight.x, flight.gyros, flight.t, strict=True):
        rls.step(*reading)
    return air(turbulence), len(rls.alarms), len(alarms)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help="faults, healthy or both")
    parser.add_argument("--quick", action="store_true", help="one case, one seed and a short healthy flight")
    parser.add_argument("--in-process", action="store_true", help="learn in this process, with no service")
    parser.add_argument("--only", nargs="+", default=(), help="the rows with all of these, as in f16 turbulence INDI")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--jobs", type=int, default=1, help="flights at a time")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; the parts are {' and '.join(PARTS)}")
    cases = [Case(*case) for case in itertools.product(AIRFRAMES, (0, LIGHT_TURBULENCE), CONTROLLERS, FAULTS)]
    if not (cases := [case for case in cases if set(options.only) <= {*case, air(case.turbulence)}]):
        parser.error(f"no row has all of {options.only}")
    cases, seeds, seconds = (cases[:1], range(1), 30) if options.quick else (cases, options.seeds, 3600)
    with (
        nullcontext() if options.in_process else local_service() as url,
        ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool,
    ):
        if "faults" in options.parts:
            faults(pool, cases, seeds, url)
        if "healthy" in options.parts:
            jobs = [pool.submit(healthy, url, turbulence, seconds) for turbulence in (0, LIGHT_TURBULENCE)]
            print_table(
                f"Alarms in {seconds} s of healthy flight", ("Air", "RLS", "Loftline"), (j.result() for j in jobs)
            )


if __name__ == "__main__":
    main()
