description: Concedes early and then retracts it, with pseudorandom offers that conceal its preferences.
schedule: feint
generator: steered
rule: [next, const, closing]
as_opponent:
  exponent: [4, 40]
  floor: [0.3, 0.9]
  feint_depth: [0, 0.3]
  feint_end: [0.2, 0.9]
  favour: [-1, 0]
  good_enough: [0.85, 1]
  closing_time: [0.9, 1.01]
  closing_margin: [-0.6, 0.5]
