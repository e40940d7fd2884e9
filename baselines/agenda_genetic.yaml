description: Linear concession, with a genetic search, and a return to the best offer received.
schedule: polynomial
planner: genetic
generator: stored_or_planned
as_opponent: {exponent: [0.8, 1.25]}
