description: Concedes almost nothing before its last offer, and accepts any rational offer on the last decision.
schedule: [polynomial, last_offers]
generator: steered
rule: [next, last_word]
as_opponent: {exponent: [4, 60], floor: [0.7, 1], last_offers: [0, 3], give_way: [0, 1], favour: [0, 1]}
