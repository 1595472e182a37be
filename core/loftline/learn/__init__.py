"""Online learning of f = coarse + detail. docs/method.md has the equations.

learner, loop, intake, blocks, updates   the loop: each sample, each block, and the periodic updates between its calls
clock, hold, samples, replay             time, the delay that lets a change take samples back, and their store
levels, estimator, served                the two levels as one: inside the loop, outside it, and as a version holds them
coarse/, detail/                         exact Bayesian least squares; ADAM and DAB
noise/, faults/                          residuals and excitation; noticing and following a change
evidence, uncertainty                    `jacobian_std` and `identified`
knowledge, rebuild, persistence          what is saved, and starting from it or from a fit
tuning                                   every tuned value
"""
