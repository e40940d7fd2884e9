description: A short PPO run on random scenarios, with a round of arguments before the first offer.
steps: 3e6
env: {protocol: pre_negotiation, opponents: arguing}
evaluation: {every: 3e6}
