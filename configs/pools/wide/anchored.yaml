description: Keeps one target utility, and may accept less just before the deadline.
schedule: constant
rule: [next, const, closing]
as_opponent: {level: [0.65, 1], good_enough: [0.8, 1], closing_time: [0.93, 1.02], closing_margin: [-0.6, 0.5]}
