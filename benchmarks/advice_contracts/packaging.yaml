description: Printed cartons, from the seller's side.
issues:
  Unit price: {range: [0.30, 0.70], unit: GBP}
  Order size: {range: [10000, 50000], step: 10000, unit: cartons}
  Lead time: {range: [2, 8], step: 1, unit: weeks}
  Tooling: {values: [customer pays, shared, free]}
parties:
  seller:
    reservation: {Unit price: 0.42, Order size: 30000, Lead time: 5, Tooling: shared}
    preferences:
      Unit price: {weight: 52, best: 0.64, worst: 0.36, veto: true}
      Order size: {weight: 26, points: {10000: 0, 30000: 0.75, 50000: 1}}
      Lead time: {weight: 13, best: 8, worst: 2}
      Tooling: {weight: 9, table: {customer pays: 10, shared: 5, free: 0}}
  customer:
    reservation: {Unit price: {between: [0.46, 0.57]}, Order size: 30000, Lead time: 5, Tooling: shared}
    preferences:
      Unit price: {weight: {between: [40, 60]}, best: 0.30, worst: {between: [0.62, 0.70]}, veto: true}
      Order size: {weight: {between: [6, 20]}, best: 10000, worst: 50000}
      Lead time: {weight: {between: [12, 32]}, best: 2, worst: 8}
      Tooling: {weight: {between: [4, 14]}, table: {customer pays: 0, shared: 5, free: 10}}
