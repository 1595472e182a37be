"""Starts a new learner from knowledge, as if it had just learnt it: after `fit`, or from another algorithm's file."""

import numpy as np

from loftline.learn import opening
from loftline.learn.clock import assume_seen
from loftline.learn.estimator import seeding
from loftline.learn.faults import changes
from loftline.learn.knowledge import Knowledge
from loftline.learn.updates import Updates


def rebuild(updates: Updates, knowledge: Knowledge) -> None:
    work, monitor, estimator, known = updates.work, updates.monitor, updates.estimator, knowledge.changes
    changes.take_over(work.changes, known.gains, knowledge.offsets)
    updates.tracker.recovery.take_over(known.mirrored)
    monitor.take_over(knowledge.moments, knowledge.separable)
    updates.noise.take_over(knowledge.statistics)
    seeding.take_slopes(estimator, knowledge)
    if knowledge.statistics.variance.any():
        assume_seen(work.clock[0], monitor.learnt)
        opening.close(work.opening)
    monitor.update(estimator.slopes * known.gains)
    means, variances = seeding.seed(estimator, knowledge), np.zeros(work.detector.slack.shape)
    updates.signatures.fill(variances, known.slope_variance, known.gain_variance)
    updates.tracker.take_over(variances)
    updates.solve(rounds=1)  # for the covariance
    for output, mean in enumerate(means):
        estimator.solver.set_mean(output, mean)
    updates.timing.take_over(*knowledge.timing)
    estimator.measure_slopes()
    updates.review()
    updates.noise.keep_served(knowledge.bias, knowledge.statistics.correlation)
    estimator.follow_solves(renewed=True)
    updates.schedule_next()
