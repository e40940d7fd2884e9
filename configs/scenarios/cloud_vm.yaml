description: A consumer rents a virtual machine from a provider. The figures are illustrative.

issues:
  Price: {range: [40, 200], unit: USD/month}
  vCPUs: {range: [2, 16], step: 1}
  RAM: {values: [4, 8, 16, 32, 64], unit: GB}
  Storage: {range: [100, 2000], step: 50, unit: GB}
  Availability: {values: [99, 99.5, 99.9, 99.95, 99.99], unit: "%"}

parties:
  consumer:
    reservation: {between: [0.15, 0.55]}
    discount: {between: [0.8, 1]}
    preferences:
      Price: {weight: {between: [0.15, 0.45]}, best: 40, worst: 200}
      vCPUs: {weight: {between: [0.1, 0.3]}, points: {2: 0, 8: {between: [0.65, 0.95]}, 16: 1}}
      RAM:
        weight: {between: [0.1, 0.3]}
        table: {4: 0, 8: {between: [0.2, 0.5]}, 16: {between: [0.55, 0.85]}, 32: 0.9, 64: 1}
      Storage: {weight: {between: [0.02, 0.18]}, points: {100: 0, 500: {between: [0.5, 0.9]}, 2000: 1}}
      Availability:
        weight: {between: [0.05, 0.35]}
        table: {99: 0, 99.5: 0.3, 99.9: {between: [0.6, 0.9]}, 99.95: 0.9, 99.99: 1}
  provider:
    reservation: {between: [0.2, 0.6]}
    preferences:
      Price: {weight: {between: [0.35, 0.65]}, best: 200, worst: 40}
      vCPUs: {weight: {between: [0.1, 0.3]}, best: 2, worst: 16}
      RAM: {weight: {between: [0.04, 0.16]}, best: 4, worst: 64}
      Storage: {weight: {between: [0.01, 0.09]}, best: 100, worst: 2000}
      Availability:
        weight: {between: [0.05, 0.25]}
        table: {99: 1, 99.5: 0.92, 99.9: {between: [0.55, 0.85]}, 99.95: 0.45, 99.99: 0}
