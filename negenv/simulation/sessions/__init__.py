"""An agent in an external negotiation.

`session` is the interface, and `turn` the pure function behind it. `programs` compiles that function once for
all sessions with equal shapes, and `padding` makes the shapes of most scenarios equal.
"""
