description: PPO on random scenarios against the default pool, in a few minutes on two cores.
steps: 12e6
num_envs: 2048

env:
  scenario: random
  action: concession

ppo:
  n_steps: 32
  batch_size: 4096
  n_epochs: 2
  learning_rate: [2e-3, 4e-5]
  ent_coef: 0.003

evaluation:
  every: 3e6
  episodes: 200
