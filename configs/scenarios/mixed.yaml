description: Generated scenarios, from all-discrete ones to contracts with ranges and vetoes. Set `variants`.
generate:
  issues: [2, 8]
  values: [2, 10]
  range_probability: 0.08
  contract_probability: 0.25
  veto_probability: 0.3
  discount_probability: 0.3
