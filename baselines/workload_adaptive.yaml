description: Concedes a growing fraction of its surplus on every turn. With a live data centre, it weighs busy resources more.
schedule: compound
workload_weights: true
as_opponent: {compounding: [2, 8]}
