"""Skews, actuator lags and rate terms, learnt in flight."""
