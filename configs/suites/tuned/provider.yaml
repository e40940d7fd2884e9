description: A baseline. The action decoder with the best constant parameters for the provider suite.
schedule: [polynomial, paced, last_offers]
generator: steered
rule: [ready, time, last_word]
parameters: {exponent: 2.8, floor: 0.55, head_start: 0.0, haste: 0.0, last_offers: 0, give_way: 0.5, readiness: 0.5, late: 2, impatience: 0.0, favour: -0.6}
