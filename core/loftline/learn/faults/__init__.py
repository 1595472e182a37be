"""Noticing that the system has changed, and following it with gains and offsets on what was learnt before."""
