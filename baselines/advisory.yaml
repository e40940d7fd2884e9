description: Leaves its cheapest issues open for the opponent to fill in, under the protocol ws_partial.
schedule: polynomial
rule: [next, leave_open]
as_opponent: {exponent: [0.8, 4], max_open_cost: [0.02, 0.1]}
