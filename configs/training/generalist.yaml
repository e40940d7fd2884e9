description: One policy for any scenario and deadline, trained against the default and robust pools.
steps: 60e6
env:
  opponents: [default, robust]
  rounds: [3, 100]
network: {log_std_final: -2.3}
ppo: {n_steps: 64, ent_coef: 0.01}
evaluation: {every: 20e6, episodes: 1000, baselines: [tuned]}
