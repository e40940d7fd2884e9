description: Concedes towards its reservation value, with the offers that it estimates the other party prefers.
schedule: polynomial
generator: steered
rule: [next, const, closing]
as_opponent:
  {exponent: [1.5, 25], floor: [0, 0.6], favour: [0.5, 1], good_enough: [0.8, 1], closing_time: [0.88, 1], closing_margin: [-1, 0.3]}
