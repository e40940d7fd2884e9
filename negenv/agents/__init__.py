"""The `Agent` protocol, trained policies, users' models and Python negotiators, and their loading by name."""
