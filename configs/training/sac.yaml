description: SAC on the quickstart's task.
algorithm: sac
steps: 3e6
num_envs: 2048
sac: {gradient_steps: 4}
