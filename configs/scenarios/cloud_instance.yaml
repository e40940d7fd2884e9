description: A consumer rents instances by the hour from a provider with a data centre. The figures are illustrative.

issues:
  Price: {range: [0.1, 1.1], unit: USD/hour}
  vCPUs: {values: [2, 4, 8]}
  RAM: {values: [8, 16, 32], unit: GB}
  Credit: {values: [10, 50, 100], unit: "% of the price"}

parties:
  consumer:
    reservation: {between: [0.35, 0.75]}
    preferences:
      Price: {weight: {between: [0.4, 0.8]}, best: 0.1, worst: 1.1}
      vCPUs: {weight: {between: [0.05, 0.3]}, table: {2: 0, 4: {between: [0.4, 0.9]}, 8: 1}}
      RAM: {weight: {between: [0.05, 0.3]}, table: {8: 0, 16: {between: [0.4, 0.9]}, 32: 1}}
      Credit: {weight: {between: [0.02, 0.15]}, table: {10: 0, 50: {between: [0.5, 0.9]}, 100: 1}}
  provider:
    # Each weight is in USD/hour, so utility is linear in the margin: the price, minus the running cost (0.02 a vCPU and
    # 0.004 a GB), minus the expected credit. At the reservation value, the price just covers the running cost.
    reservation: {Price: 0.288, vCPUs: 8, RAM: 32, Credit: 10}
    preferences:
      Price: {weight: 1, best: 1.1, worst: 0.1}
      vCPUs: {weight: 0.12, best: 2, worst: 8}
      RAM: {weight: 0.096, best: 8, worst: 32}
      Credit: {weight: 0.03, best: 10, worst: 100}
