"""Observation features. Those that an actor reads are computed from one party's view alone.

`features` holds the base features, and `value_features` those that the `offer` mode adds. Each optional
feature group has its own module, which `registry` lists. `history` holds the last offers, and `layout`
arranges the groups that the `observation` option selects.
"""
