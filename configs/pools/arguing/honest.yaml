description: Argues truthfully, and believes what it is told.
schedule: polynomial
generator: greedy
rule: [next, persuaded]
models: [claimed_weights]
arguments: [priority, critique, outside_option]
parameters: {exponent: 3}
as_opponent: {exponent: [1, 6]}
