description: A short PPO run as an intermediary who sells a DSL line and then buys it.
steps: 3e6
env: {scenario: dsl, intermediary: sell_first}
evaluation: {every: 3e6, baselines: [random, boulware]}
