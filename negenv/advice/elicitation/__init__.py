"""Fits the weights of a user's preferences to comparisons or to a ranking of past deals."""
