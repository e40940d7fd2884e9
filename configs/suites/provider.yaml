description: A provider sells a data centre's capacity for a day, under a daily cycle of demand. Its utility is its profit.
episodes: 500
env: {market: provider}
tuned: tuned/provider.yaml
