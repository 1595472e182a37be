"""Batch fitting: the exact penalised optimum of a whole set of samples."""

from loftline.fit.batch import FitReport, Fitted, Progress, Solution, fit_samples

__all__ = ["FitReport", "Fitted", "Progress", "Solution", "fit_samples"]
