"""Slow change: process noise, as large as the change that has lasted, and an event once a gain has moved far."""

import numpy as np

from loftline.arrays import Floats
from loftline.learn import tuning
from loftline.learn.estimator.periodic import Estimator
from loftline.learn.faults import local_gains
from loftline.learn.faults.calibration import Calibration, shows_trends
from loftline.learn.faults.episode import Episode
from loftline.learn.faults.findings import Finding
from loftline.learn.state import Work


class Drift:
    def __init__(self, work: Work, estimator: Estimator, calibration: Calibration, episode: Episode) -> None:
        self._work, self._estimator, self._calibration, self._episode = work, estimator, calibration, episode
        self._announced = np.ones(len(episode.controls))
        self._drifting = np.zeros(1, np.bool_)  # since the last episode. A freed gain goes on moving

    def arrays(self) -> dict[str, np.ndarray]:
        return {"announced": self._announced, "drifting": self._drifting}

    def count_from(self, gains: Floats) -> None:
        """These, by control, are no news."""
        self._announced[:], self._drifting[0] = gains, False

    def follow(self) -> tuple[list[int], list[Finding]]:
        """Returns the outputs that need a solve, and what is to be announced."""
        if not shows_trends(self._work.clock):
            return [], []
        drift = self._calibration.take_drift()
        stale = np.flatnonzero(drift.any(axis=1)).tolist()
        for output in stale:
            self._add_noise(output, drift[output, : len(self._episode.regressors[output])])
        self._drifting |= bool(stale)
        return stale, self._report(bool(stale)) if self._drifting[0] else []

    def _add_noise(self, output: int, drift: Floats) -> None:
        work, solver, episode = self._work, self._estimator.solver, self._episode
        drifted = episode.regressors[output][drift != 0]
        local_gains.forget(work.local_gains, gains := episode.controls_of(drifted))
        # A gain's change shows in its control's slope too. If both were free, the gain would tell only a part of it.
        drift = drift * ~np.isin(episode.regressors[output], 1 + gains)
        steps, equations = np.diag(drift), solver.equations[output]
        steps[0, 1:] = -work.detector.centres[output, 1 : len(drift)] * drift[1:]
        covariance = solver.matrix(output)[equations.change, equations.change] + steps @ steps.T
        equations.free_change(solver.means[output], solver.means[output][equations.change], covariance)
        if len(gains) or np.isin(1 + episode.controls, drifted).any():  # the loop has changed too
            equations.forget_feedback()

    def _report(self, shown: bool) -> list[Finding]:
        """Unless a drift was just `shown`, a gain may be trading with the splines, so only a large loss is news."""
        estimator, controls, findings = self._estimator, self._episode.controls, []
        gains = estimator.mean_gains(estimator.gains()[:, controls], controls)
        changes = np.abs(gains - self._announced) if shown else (self._announced - gains) / 2
        for number in np.flatnonzero(changes > tuning.CLEAR_GAIN_CHANGE):
            control, self._announced[number] = int(controls[number]), gains[number]
            if outputs := np.flatnonzero(estimator.shares()[:, control]).tolist():  # or no formula names it
                findings.append(Finding("gradual", outputs, control, float(gains[number])))
        return findings
