description: TD3 on the quickstart's task.
algorithm: td3
steps: 4e6
num_envs: 2048
td3: {gradient_steps: 4, learning_rate: [5e-4, 1e-4], n_steps: 8}
