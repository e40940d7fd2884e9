description: A baseline. The action decoder with the best constant parameters for the competition_proxy suite.
schedule: [polynomial, paced, last_offers]
generator: steered
rule: [ready, time, last_word]
parameters: {exponent: 2, floor: 1.0, head_start: 0.15, haste: 0.086, last_offers: 1, give_way: 0.7, readiness: 0.0, late: 2, impatience: 0.0, favour: 0.8}
