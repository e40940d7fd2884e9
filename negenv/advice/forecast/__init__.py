"""Estimates what each counteroffer leads to, by simulating counterparties that fit the history."""
