description: The default suite with 3 to 10 rounds.
env: {rounds: [3, 10]}
tuned: tuned/short.yaml
