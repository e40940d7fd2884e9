description: Makes random offers above a noisy, slowly falling target.
schedule: wavering
rule: [next, const, closing]
as_opponent:
  {exponent: [1, 20], floor: [0.45, 0.95], spread: [0, 0.2], good_enough: [0.75, 1], closing_time: [0.92, 1.03], closing_margin: [-0.5, 0.6]}
