"""The periodic updates: what is done every so many samples outside the compiled loop, and in what order."""

import math

import numpy as np

from loftline import dab
from loftline.arrays import Records
from loftline.basis.design import Design
from loftline.learn import opening, tuning
from loftline.learn.clock import begin_review, restart_filters, schedule, set_block
from loftline.learn.coarse.basis import CoarseBasis
from loftline.learn.columns import Signatures
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.faults import local_gains
from loftline.learn.faults.actuators import take_news
from loftline.learn.faults.calibration import Calibration
from loftline.learn.faults.findings import Finding
from loftline.learn.faults.tracker import Tracker
from loftline.learn.noise.excitation import ExcitationMonitor
from loftline.learn.noise.model import NoiseModel
from loftline.learn.source import Source
from loftline.learn.state import new_work
from loftline.learn.timing import slewing
from loftline.learn.timing.estimates import Timing
from loftline.packed import Packed
from loftline.saved import prefixed


class Updates:
    """It holds the loop's state, and each part that acts between the loop's calls."""

    def __init__(self, basis: CoarseBasis, design: Design, places: Records, smoother: dab.Smoother) -> None:
        self.work = work = new_work(basis, design, places)
        self.packed, self.spec, self.signatures = Packed(work), basis.fine.spec, Signatures(basis.fine.spec)
        self.monitor = ExcitationMonitor(basis.fine, work.excitation, work.scales)
        self.estimator = Estimator(basis, self.packed, self.monitor, smoother)
        self.noise, self.timing = NoiseModel(self.spec, work, self.monitor), Timing(work, self.estimator)
        self.calibration = Calibration(design, work.detector, self.estimator.least_samples)
        self.tracker = Tracker(work, self.estimator, self.noise, self.calibration, self.monitor.motion.deviation)
        self.monitor.update(self.estimator.slopes)
        self.estimator.follow_solves(renewed=True)

    def arrays(self) -> dict[str, np.ndarray]:
        """Those of the parts outside the loop."""
        arrays = dict[str, np.ndarray]()
        for name in ("monitor", "estimator", "noise", "timing", "calibration", "tracker"):
            arrays |= prefixed(name, getattr(self, name).arrays())
        return arrays

    def run(self, source: Source, effort: float) -> list[Finding]:
        findings = self._run(source, effort)
        for finding in findings:
            if finding.kind == "gradual" and finding.control is not None and finding.gain is not None:
                local_gains.suspect_all(self.work.local_gains, finding.control, finding.gain)
        return findings

    def _run(self, source: Source, effort: float) -> list[Finding]:
        work, estimator, solver = self.work, self.estimator, self.estimator.solver
        findings = [Finding(kind, [], control, gain) for control, kind, gain in take_news(self.spec, work.actuators)]
        if work.detector.alarm.item() or work.changes.tracking.item():
            opening.close(work.opening)
            return findings + self.tracker.follow(source)
        if opening.is_due(work.opening):
            return findings
        due = solver.is_due(estimator.learnt, effort)
        if due or work.rows.filled.item() > tuning.MOST_HELD_BLOCKS:
            solver.commit(estimator.ripe_rows(), work.clock["rate"].item())
        clock, stale = work.clock[0], list[int]()
        exploring = any(work.detector.trust["exploring"].tolist())
        if clock["seen"] - clock["reviewed"] > min(tuning.GROWTH * estimator.learnt, tuning.REVIEW_S * clock["rate"]):
            self.review()
            stale, drifts = self.tracker.drift.follow()
            findings += drifts
        elif exploring:
            self.monitor.update(estimator.slopes * work.changes.gains)
        if renewed := due:
            self.solve()
            self.retime()
        elif renewed := bool(stale) or solver.must_fold(estimator.learnt):
            solver.renew(stale, estimator.learnt)
        estimator.follow_solves(renewed)
        return findings

    def review(self, kept: float = 1.0) -> None:
        """Measure the noise and the excitation again, and set all that follows. `kept` fades the sums further."""
        work, estimator, seconds = self.work, self.estimator, begin_review(self.work.clock[0])
        self.monitor.update(slopes := estimator.slopes * work.changes.gains)
        self.noise.refit(seconds, kept)
        slewing.set_slopes(work.slewing, slopes, work.whitening)
        set_block(work.clock[0], self._block_samples(work.clock["rate"].item()))
        estimator.review(seconds, self.noise.measure_inputs(estimator.slopes, estimator.noise_to_motion))
        self.timing.set_wait()
        self._calibrate()

    def _calibrate(self) -> None:
        work, estimator, scales, controls = self.work, self.estimator, self.work.scales, self.spec.controls
        effects = (estimator.slopes * self.monitor.motion.deviation)[:, controls]
        sizes = np.sqrt(np.maximum(scales["variance"], tuning.EFFECT_SHARE**2 * (effects**2).sum(axis=1)))
        # A young model has not yet met the manoeuvres that would show its bias, or its slow errors.
        youth = math.exp(-((estimator.learnt / (tuning.YOUNG_S * work.clock["rate"].item())) ** 4))
        bias = youth * tuning.BIAS_SHARES[0] * estimator.worst_bias()
        slopes = tuning.STATE_CORRELATION * estimator.noise_to_motion
        slopes[:, controls] = bias[:, controls]
        feigned = np.zeros(work.detector.units.shape)
        self.signatures.fill(feigned, slopes, bias / (np.abs(estimator.slopes) + bias / 10 + 1e-300))
        feigned[:, 0] = youth * tuning.MISFIT_SLACK * np.sqrt(scales["noise"])
        self.calibration.allow_for(feigned + estimator.worst_start_error() * work.detector.units)
        sizes = np.maximum(sizes, np.sqrt(scales["noise"]))
        self.calibration.update(work.clock, sizes, *self.monitor.spread(), work.changes.gains)

    def _block_samples(self, rate: float) -> int:
        """As many as the controls hardly move in, and no fewer than the cut-off asks for."""
        cutoff, still = self.spec.conditioning.cutoff_hz, tuning.BLOCK_PHASE * self.monitor.samples_a_radian()
        samples = max(min(still, tuning.BLOCK_S * rate), rate / (tuning.BLOCKS_A_PERIOD * cutoff) if cutoff else 1)
        return max(round(samples), 1)

    def solve(self, rounds: int | None = None) -> np.ndarray:
        """Returns what `Solver.renew` does."""
        self.timing.set_priors()
        misfits = self.estimator.solver.renew(range(len(self.work.scales)), self.estimator.learnt, rounds)
        self.estimator.measure_slopes()
        return misfits

    @property
    def period(self) -> float:
        """The seconds in which the controls move through a radian."""
        return self.monitor.samples_a_radian() / float(self.work.clock["rate"].item())

    def retime(self) -> float:
        """After a solve. Returns the largest move, in s."""
        if not self.work.clock["period"].item():
            return 0.0
        if (move := self.timing.refine(self.period)) > tuning.LARGE_MOVE_S:
            restart_filters(self.work.clock[0])
        self.timing.set_wait()
        return move

    def schedule_next(self) -> None:
        """After the start or an alarm, updates come whenever the samples since have grown by a share."""
        clock = self.work.clock[0]
        longest = min(tuning.UPDATE_SAMPLES, tuning.UPDATE_S * clock["rate"])
        wait = max(tuning.GROWTH * max(self.monitor.learnt, clock["seen"] / longest), tuning.REPLAY_SAMPLES)
        block = self._block_samples(clock["rate"])
        if self.work.changes.tracking.item():
            wait = self.tracker.wait
            block = min(block, int(wait))
        set_block(clock, block)
        schedule(clock, int(min(wait, longest)))
