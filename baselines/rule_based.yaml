description: Selects its concession exponent from its urgency and the market's competition.
rules:
  - when: urgent > 0.5
    strategy: conceder
  - when: counterparts >= competitors
    strategy: boulware
  - strategy: linear
# The counts apply where the scenario has no market.
parameters: {urgent: 0, competitors: 3, counterparts: 2}
as_opponent: {urgent: [0, 0.75], competitors: [1, 5], counterparts: [1, 5]}
