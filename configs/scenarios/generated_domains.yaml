description: Generated discrete scenarios in the style of competition domains, where even the worst outcome may have utility. Set `variants`.
generate:
  issues: [1, 8]
  values: [2, 10]
  worst_utility_probability: 0.6
  reservation_probability: 0.5
  discount_probability: 0.1
