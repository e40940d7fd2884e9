description: PPO for a provider that prices a data centre's capacity under cyclic demand, in a few minutes on two cores.
steps: 10e6
num_envs: 1024

env:
  market: provider

network:
  log_std_final: -2

ppo:
  gamma: 0.99
  gae_lambda: 0.9
  n_steps: 32
  batch_size: 4096
  n_epochs: 2
  learning_rate: [2e-3, 4e-5]

evaluation:
  every: 10e6
  episodes: 200
  baselines: [tuned]
