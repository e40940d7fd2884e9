description: A short PPO run as the provider of a DSL line, who may add an issue and remove it again.
steps: 3e6
env:
  scenario: dsl
  protocol: dsl_removal
  role: provider
  opponents: [dsl_customer, boulware, linear, tit_for_tat]
evaluation: {every: 3e6, baselines: [random, dsl_provider]}
