description: Returns a fraction of each concession, and concedes to a floor near the deadline.
schedule: [reciprocal, polynomial]
rule: [next, const, closing]
as_opponent:
  {gain: [0.2, 1.2], opening: 1, exponent: [3, 40], floor: [0.5, 1], good_enough: [0.8, 1], closing_time: [0.93, 1.05], closing_margin: [-0.3, 0.7]}
