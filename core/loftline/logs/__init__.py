"""From recorded flights to a fitted and judged model: read, align, find lags, fit, diagnose."""
