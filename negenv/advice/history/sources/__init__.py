"""Turns each kind of source of a history into a `Table`."""
