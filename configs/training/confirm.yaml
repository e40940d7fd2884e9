description: A short PPO run on random scenarios, in which an acceptance must be confirmed.
steps: 3e6
env: {protocol: confirm}
evaluation: {every: 3e6}
