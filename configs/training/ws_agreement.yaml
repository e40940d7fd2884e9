description: A short PPO run on random scenarios, with WS-Agreement's offer states.
steps: 3e6
env: {protocol: ws_agreement}
evaluation: {every: 3e6}
