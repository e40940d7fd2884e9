description: As `mixed`, with up to 30 values an issue, and coupled terms. Set `variants`.
generate:
  issues: [2, 8]
  values: [2, 30]
  range_probability: 0.08
  contract_probability: 0.25
  veto_probability: 0.3
  coupled_terms: [0, 3]
  discount_probability: 0.3
