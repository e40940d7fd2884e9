"""Scores agents in a market environment."""
