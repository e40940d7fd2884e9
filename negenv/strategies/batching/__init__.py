"""Runs many negotiators in one batch: pools, and the assignment of environments to their members."""
