description: One policy for competitions and contracts, trained against the default and wide pools and itself.
steps: 64e6
env:
  scenario: mixed
  variants: 3072
  opponents: [default, wide]
  rounds: [3, 130]
  round_distribution: log_uniform
  private_deadline_chance: 0.1
network: {log_std_final: -2.3}
ppo: {n_steps: 64, ent_coef: 0.01}
self_play: {share: 0.2}
evaluation: {every: 8e6, episodes: 128, baselines: []}
