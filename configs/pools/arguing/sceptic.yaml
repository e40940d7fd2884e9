description: As `honest`, but it ignores claims of an outside option.
schedule: polynomial
generator: greedy
models: [claimed_weights]
arguments: [priority, critique, outside_option]
parameters: {exponent: 3}
as_opponent: {exponent: [1, 6]}
