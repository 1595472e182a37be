"""Online learning of f = coarse + detail. docs/method.md has the equations.

learner, loop, updates, batch        the loop, the periodic updates between its calls, and learning rows again
intake, blocks, columns, rows        each sample, each block of samples, and the design rows that they fill
clock, source, opening               time, one stream's state, and a young model's samples
estimator/                           the two levels as one
coarse/                              exact Bayesian least squares
detail/, hold, samples, visits       ADAM and DAB, and the samples that they learn from
noise/, timing/, faults/             the noise model and excitation; skews and lags; noticing and following a change
evidence, uncertainty, health        `jacobian_std` and `identified`; gains and timing for the user
knowledge, rebuild, persistence      what is saved, and starting from it or from a fit
state, tuning                        who owns which state; every tuned value
"""
