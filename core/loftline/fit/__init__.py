"""Batch fitting: the exact penalised optimum of a whole set of samples."""

from loftline.fit.batch import FitReport, Fitted, as_series, fit_samples
from loftline.fit.bursts import find_bursts
from loftline.fit.output import Solution
from loftline.fit.workers import Progress

__all__ = ["FitReport", "Fitted", "Progress", "Solution", "as_series", "find_bursts", "fit_samples"]
