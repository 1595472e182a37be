"""The coarse level: a few hundred parameters an output, kept at their exact Bayesian least-squares optimum."""
