"""Finds the pairs that negotiate: templates, a registry of them, ranking by similarity, and matching."""
