description: A short PPO run on random scenarios, with a mediator's proposal at the deadline.
steps: 3e6
env: {protocol: mediation}
evaluation: {every: 3e6}
