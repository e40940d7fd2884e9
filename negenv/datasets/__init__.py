"""Offline datasets: an agent's moves as a learner's actions, their collection, and Minari's file layout."""
