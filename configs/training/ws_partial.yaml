description: A short PPO run on random scenarios, with advisory offers that may leave issues open.
steps: 3e6
env:
  protocol: ws_partial
  opponents: [default, {agent: advisory, weight: 4}]
evaluation: {every: 3e6}
