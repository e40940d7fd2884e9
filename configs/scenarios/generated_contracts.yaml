description: Generated contracts with a narrow zone of agreement, most of them purchases. Set `variants`.
generate:
  issues: [2, 8]
  values: [2, 8]
  contract_probability: 1
  purchase_probability: 0.7
  veto_probability: 0.4
  discount_probability: 0.1
