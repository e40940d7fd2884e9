description: PPO against its own snapshots and a curriculum over the default pool.
steps: 10e6
self_play: {share: 0.25, snapshots: 2}
curriculum: 0.5
ppo: {ent_coef: 0.003}
