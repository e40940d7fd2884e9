description: Firm, ultimatum, reciprocal, deceptive and opponent-modelling strategies, with varied acceptance.
opponents:
  - {agent: firm, weight: 4}
  - {agent: modelling, weight: 3}
  - {agent: erratic, weight: 4}
  - {agent: deceptive, weight: 1.5}
  - {agent: reciprocating, weight: 1.5}
  - ultimatum
  - anchored
