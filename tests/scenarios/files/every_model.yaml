issues:
  Price: {range: [10, 60]}
  Memory: {range: [0, 1000]}
  Cores: {range: [1, 64], step: 1}
  Delay: {range: [0, 3]}
  Start: {values: [0, 3, 6, 10]}
  Tier: {values: [bronze, silver, gold]}
parties:
  buyer:
    reservation: 0.3
    discount: 0.9
    depreciation: 0.1
    prospect: {reference: 0.4}
    reputation: {opinion: 0.5}
    preferences:
      Price: {weight: very high, best: 10, worst: 50, at_worst: 0.01, veto: true}
      Memory: {weight: [low, medium], worst: 100, best: 900, concave: log}
      Cores: {weight: 0.3, utilisation: 0.9, worst: 1, best: 64, concave: sqrt}
      Delay: {weight: low, steps: {1: 1, 2.1: 0.7, 3: 0.2}, minimum: 0.6}
      Start: {weight: 0.1, best: 0, worst: 10}
      Tier: {weight: 0.2, table: {bronze: 2, silver: 5, gold: 8}, only: [silver, gold]}
  seller:
    normalise: extremes
    reservation: 0.3
    cap: 0.95
    preferences:
      Price: {weight: 4, best: 60, worst: 20, at_worst: 0.2}
      Memory: {weight: -0.001, rate: {300: 1, 1000: 0.5}}
      Cores: {weight: -0.02, rate: {8: 1, 64: 0.8}}
      Delay: {weight: 0.5, points: {0: 0, 2: 1}}
      Start: {weight: 1, timeslot: {job: 2, free: {0: 1, 3: 4, 6: 2, 10: 8}}}
      Tier: {weight: 1, table: {bronze: 1, silver: 0.6, gold: 0}}
    coupled:
      penalty:
        amount: -1
        adds_to: Price
        times: {Price: value, Delay: {steps: {0.5: 0.2, 3: 0.02}}, Tier: {table: {bronze: 0, silver: 0.5, gold: 1}}}
