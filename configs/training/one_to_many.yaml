description: PPO for a consumer that negotiates with 3 providers at once, in a few minutes on two cores.
steps: 8e6
num_envs: 1024

env:
  market: one_to_many

network:
  kind: per_thread
  log_std_final: -2.3

ppo:
  gae_lambda: 0.85
  n_steps: 32
  batch_size: 2048
  n_epochs: 2
  ent_coef: 0.01
  learning_rate: [2e-3, 4e-5]

evaluation:
  every: 4e6
  episodes: 500
  baselines: [tuned]
