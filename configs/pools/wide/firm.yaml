description: Concedes late and to a floor, with offers that an opponent model selects.
schedule: polynomial
generator: steered
rule: [next, const, closing]
as_opponent:
  {exponent: [4, 60], floor: [0.2, 0.95], favour: [0, 1], good_enough: [0.8, 1], closing_time: [0.9, 1.01], closing_margin: [-0.6, 0.5]}
