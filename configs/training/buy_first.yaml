description: A short PPO run as an intermediary who buys a DSL line and then sells it.
steps: 3e6
env: {scenario: dsl, intermediary: buy_first}
evaluation: {every: 3e6, baselines: [random, boulware]}
