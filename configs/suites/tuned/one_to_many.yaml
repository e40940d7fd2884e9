description: A baseline. The action decoder with the best constant parameters for the one_to_many suite.
schedule: [polynomial, paced, last_offers]
generator: steered
rule: [ready, time, last_word]
parameters: {exponent: 1.4, floor: 0.85, head_start: 0.05, haste: 0.135, last_offers: 0.0, give_way: 0.5, readiness: 0.3, late: 2, impatience: 0.0, favour: 1.0}
