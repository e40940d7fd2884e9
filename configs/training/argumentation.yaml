description: A short PPO run on random scenarios, in which each offer may carry an argument.
steps: 3e6
env: {protocol: argumentation, opponents: arguing}
evaluation: {every: 3e6}
