"""Rate tracking after a fault, with each model in the loop; detection delay; and false alarms in a healthy hour.

Loftline runs as a real service, kept within 20 ms of the flight. Nothing here is a timing.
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
from loftline_client.demo.flight import MOST_UNLEARNT, Fault, fly
from loftline_client.simulator import AIRFRAMES, F16, STEP, Aircraft, random_plan, sweep_plan
from loftline_service.launch import local_service

FAULT_TIMES = (40, 65)  # s: anywhere in one sweep of alpha
AFTER_FAULT = 30.0  # s
LIGHT_TURBULENCE = 3
CONTROLLERS = {"INDI": Indi, "NDI": Ndi}
FAULTS = {"aileron reversed": ((-1.0, 1.0, 1.0), 0), "elevator at 30 %": ((1.0, 0.3, 1.0), 1)}  # gains, axis judged
DELAYS = {"True": 0.0, "True, 0.1 s late": 0.1, "Fixed": math.inf}  # s until a perfect model is told of the fault
LEARNERS = ("RLS", "Loftline")
RIVALS = ("True, 0.1 s late", "Fixed", *LEARNERS)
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
        estimate, assessment = self.model.evaluate(x), self.model.assess(x)
        self.model.learn(x, y, t)
        return Answer(x, estimate.value, estimate.jacobian, assessment.identified)

    def keep_within(self, samples):
        """Nothing is ever queued."""

    @property
    def events(self):
        return self.model.events


@contextmanager
def fresh_link(url, airframe):
    if url is None:
        yield InProcess(airframe.spec)
        return
    name = uuid4().hex
    with loftline_client.connect(url, name, spec=airframe.spec_path) as link:
        yield link
    with loftline_client.Client(url) as client:
        client.delete(name)


def fly_loftline(url, aircraft, plan, controller, fault=None):
    """The record, and the flight time at which each event became known. An event's own time may be backdated."""
    with fresh_link(url, aircraft.airframe) as link:
        alarms = []

        def after_step(row):
            link.keep_within(MOST_UNLEARNT)
            alarms.extend([(row + 1) * STEP] * (len(link.events) - len(alarms)))

        return fly(aircraft, plan, link, controller, fault, after_step), alarms


def run(case, model, seed, url=None, tuning=None):
    airframe, (gains, axis) = AIRFRAMES[case.airframe], FAULTS[case.fault]
    fault = Fault(float(np.random.default_rng(seed).uniform(*FAULT_TIMES)), gains)
    aircraft = Aircraft(airframe, seed, turbulence=case.turbulence)
    plan, controller = sweep_plan(airframe, seed, fault.t + AFTER_FAULT), CONTROLLERS[case.controller](airframe.spec)
    if model == "Loftline":
        flight, alarms = fly_loftline(url, aircraft, plan, controller, fault)
    elif model == "RLS":
        rls = LinearRls(airframe.spec, tuning or RlsTuning())
        flight, alarms = fly(aircraft, plan, rls, controller, fault), rls.alarms
    else:
        flight, alarms = fly(aircraft, plan, TunnelModel(aircraft, DELAYS[model]), controller, fault), []
    return Result(
        *(flight.tracking_error(target, fault.t)[axis] for target in (flight.wanted, flight.ideal)),
        delay=min((t - fault.t for t in alarms if t >= fault.t), default=math.inf),
        false_alarms=sum(t < fault.t for t in alarms),
    )


def faults(pool, cases, seeds, url):
    jobs = {
        (case, model): [pool.submit(run, case, model, seed, url) for seed in seeds]
        for case in cases
        for model in ("True", *RIVALS)
    }
    results = {key: Result(*np.transpose([job.result() for job in group])) for key, group in jobs.items()}

    def row(case):
        true = results[case, "True"]

        def ratio(model, measure="about_command"):
            return f"{np.median(getattr(results[case, model], measure) / getattr(true, measure)):.2f}"

        ratios = *map(ratio, RIVALS), *(ratio(model, "about_ideal") for model in LEARNERS)
        learners = [results[case, model] for model in LEARNERS]
        delays = (f"{np.median(one.delay):.2f}, {one.delay.max():.2f}".replace("inf", "none") for one in learners)
        alarms = ", ".join(f"{one.false_alarms.sum():.0f}" for one in learners)
        flight = f"F-{case.airframe[1:]}, {air(case.turbulence)}"
        return flight, case.controller, case.fault, f"{np.median(true.about_command):.2f}", *ratios, *delays, alarms

    header = "Flight", "Controller", "Fault", "True, deg/s", *RIVALS, "RLS, ideal", "Loftline, ideal"
    header += "RLS delay", "Loftline delay", "Alarms before the fault"
    title = f"RMS rate error over the true model's (median of {len(seeds)} seeds), and delay in s (median, worst)"
    print_table(title, header, map(row, cases))


def air(turbulence):
    return "turbulence" if turbulence else "calm"


def healthy(url, turbulence, seconds):
    """Alarms over random manoeuvres through the whole envelope. RLS rides along on the same samples."""
    aircraft, rls = Aircraft(F16, turbulence=turbulence), LinearRls(F16.spec)
    flight, alarms = fly_loftline(url, aircraft, random_plan(F16, 0, seconds), Indi(F16.spec))
    for reading in zip(flight.x, flight.gyros, flight.t, strict=True):
        rls.step(*reading)
    return air(turbulence), len(rls.alarms), len(alarms)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help="faults, healthy or both")
    parser.add_argument("--quick", action="store_true", help="one case, one seed and a short healthy flight")
    parser.add_argument("--in-process", action="store_true", help="learn in this process, with no service")
    parser.add_argument("--jobs", type=int, default=1, help="flights at a time")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; the parts are {' and '.join(PARTS)}")
    cases = [Case(*case) for case in itertools.product(AIRFRAMES, (0, LIGHT_TURBULENCE), CONTROLLERS, FAULTS)]
    cases, seeds, seconds = (cases[:1], range(1), 30) if options.quick else (cases, range(5), 3600)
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
