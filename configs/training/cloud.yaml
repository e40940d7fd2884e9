description: One policy for both roles of the cloud scenarios, trained against the default pool.
steps: 60e6
env:
  scenario: [cloud_vm, cloud_sla, timeslot]
  variants: 900
network: {layers: [128, 128], log_std_final: -2.3}
ppo: {n_steps: 64, ent_coef: 0.01}
evaluation: {every: 20e6, episodes: 600, baselines: [tuned]}
