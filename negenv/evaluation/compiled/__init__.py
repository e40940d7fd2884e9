"""Evaluation in compiled code. `runner` plays the episodes, and `builds` decides what to compile."""
