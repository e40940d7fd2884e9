description: As `honest`, but it claims an outside option far above its reservation value.
schedule: polynomial
generator: greedy
rule: [next, persuaded]
models: [claimed_weights]
arguments: [priority, critique, outside_option]
parameters: {exponent: 3, exaggeration: 0.8}
as_opponent: {exponent: [1, 6], exaggeration: [0.4, 0.9]}
