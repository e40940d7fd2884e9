description: A2C on the quickstart's task.
algorithm: a2c
steps: 5e6
num_envs: 2048
a2c: {n_steps: 8, learning_rate: [2e-3, 2e-4]}
