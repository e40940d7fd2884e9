description: A consumer rents a virtual machine from one of 3 providers, with which it negotiates concurrently.
episodes: 2000
env: {market: one_to_many}
tuned: tuned/one_to_many.yaml
