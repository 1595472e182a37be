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
from loftline_client.controllers import Indi, Ndi
from loftline_client.demo.baselines import Answer, LinearRls, RlsTuning, TunnelModel
from loftline_client.demo.flight import MOST_UNLEARNT, Fault, fly
from loftline_client.simulator import AIRFRAMES, F16, STEP, Aircraft, random_plan, sweep_plan
from loftline_service.launch import local_service

AFTER_FAULT = 30.0  # s
LIGHT_TURBULENCE = 3
CONTROLLERS = {"INDI": Indi, "NDI": Ndi}
FAULTS = {"aileron reversed": ((-1.0, 1.0, 1.0), 0), "elevator at 30 %": ((1.0, 0.3, 1.0), 1)}  # gains, axis judged
DELAYS = {"true": 0.0, "true, 0.1 s late": 0.1, "fixed": math.inf}  # s until a perfect model is told of the fault
RIVALS = ("true, 0.1 s late", "fixed", "RLS", "Loftline")
TUNING_SEEDS = range(100, 103)  # none of them is reported


class Case(NamedTuple):
    airframe: str
    turbulence: int
    controller: str
    fault: str

    def __str__(self):
        return f"{self.airframe}, {'turbulence' if self.turbulence else 'calm'} | {self.controller} | {self.fault}"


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
    fault = Fault(float(np.random.default_rng(seed).uniform(40, 65)), gains)  # anywhere in a sweep of alpha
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


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def faults(pool, cases, seeds, url):
    jobs = {
        (case, model): [pool.submit(run, case, model, seed, url) for seed in seeds]
        for case in cases
        for model in ("true", *RIVALS)
    }
    results = {key: Result(*np.transpose([job.result() for job in group])) for key, group in jobs.items()}
    names = ("Flight", "Controller", "Fault")

    def tracking(case, measure):
        true = getattr(results[case, "true"], measure)
        ratios = (np.median(getattr(results[case, model], measure) / true) for model in RIVALS)
        return case, f"{np.median(true):.2f}", *(f"{ratio:.2f}" for ratio in ratios)

    def detection(result):
        return f"{np.median(result.delay):.2f}, {result.delay.max():.2f}", int(result.false_alarms.sum())

    for measure, words in (("about_command", "the commanded rate"), ("about_ideal", "the ideal response")):
        title = f"RMS error about {words}, over the true model's (median of {len(seeds)} seeds)"
        print_table(title, (*names, "True, deg/s", *RIVALS), (tracking(case, measure) for case in cases))
    print_table(
        "Detection delay in s (median, worst), and alarms before the fault",
        (*names, "RLS", "False", "Loftline", "False"),
        ((case, *detection(results[case, "RLS"]), *detection(results[case, "Loftline"])) for case in cases),
    )


def healthy(url, turbulence, seconds):
    """Alarms over random manoeuvres through the whole envelope. RLS rides along on the same samples."""
    aircraft, rls = Aircraft(F16, turbulence=turbulence), LinearRls(F16.spec)
    flight, alarms = fly_loftline(url, aircraft, random_plan(F16, 0, seconds), Indi(F16.spec))
    for reading in zip(flight.x, flight.gyros, flight.t, strict=True):
        rls.step(*reading)
    return "turbulence" if turbulence else "calm", len(rls.alarms), len(alarms)


def tune_rls(pool):
    """The search that chose RlsTuning's defaults."""
    cases = [Case("f16", 0, controller, fault) for controller in CONTROLLERS for fault in FAULTS]

    def score(tuning):
        jobs = [pool.submit(run, case, "RLS", seed, tuning=tuning) for case in cases for seed in TUNING_SEEDS]
        results = Result(*np.transpose([job.result() for job in jobs]))
        return tuning, f"{np.exp(np.log(results.about_ideal).mean()):.3f}", int(results.false_alarms.sum())

    best = RlsTuning()
    nearby = {
        "cutoff_hz": (5.0, 7.0, 10.0),
        "forgetting": (0.995, 0.998, 0.9995),
        "alarm": (4.0, 5.0, 6.0),
        "reset": (100.0, 300.0, 1000.0),
    }
    tunings = dict.fromkeys(RlsTuning(**vars(best) | {key: v}) for key, values in nearby.items() for v in values)
    print_table("RLS tuning", ("Setting", "Geometric mean error, deg/s", "False alarms"), map(score, tunings))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["faults", "healthy"], help="any of faults, healthy and tune-rls")
    parser.add_argument("--quick", action="store_true", help="one case, one seed and a short healthy flight")
    parser.add_argument("--in-process", action="store_true", help="learn in this process, with no service")
    parser.add_argument("--jobs", type=int, default=1, help="flights at a time")
    options = parser.parse_args()
    if unknown := set(options.parts) - {"faults", "healthy", "tune-rls"}:
        parser.error(f"there is no part {unknown.pop()!r}")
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
        if "tune-rls" in options.parts:
            tune_rls(pool)


if __name__ == "__main__":
    main()
