"""Scores intermediaries, which negotiate with a consumer and with a provider."""
