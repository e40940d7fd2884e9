description: PPO with an LSTM on the quickstart's task. Needs the extra 'sb3-contrib'.
algorithm: recurrent_ppo
steps: 2e6
ppo: {n_steps: 16, batch_size: 2048, n_epochs: 1}
