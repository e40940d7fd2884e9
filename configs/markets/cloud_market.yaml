description: 1,000 consumers, 50 providers and 4 resellers trade instances for three days. The figures are illustrative.

scenario: cloud_instance
hours: 72
rounds: 10

matching: {method: stable, max_results: 32, list_length: 8}

consumers:
  web:
    count: 600
    agent: linear
    instances: [1, 4]
    term: [2, 12]
    daily_amplitude: 0.8
  analytics:
    count: 400
    agent: trade_off
    requires: {RAM: {min: 16}, Price: {max: 0.9}}
    instances: [2, 6]
    term: [4, 16]

providers:
  large:
    count: 10
    agent: resource_aware
    quota: 8
    resources:
      vCPUs: {capacity: 128, cost: 0.02}
      RAM: {capacity: 512, cost: 0.004}
    overbooking_limit: 1.1
    overbooking_risk: 2
  budget:
    count: 25
    agent: market_driven
    serves: {vCPUs: {max: 4}, RAM: {max: 16}}
    resources:
      vCPUs: {capacity: 40, cost: 0.02}
      RAM: {capacity: 160, cost: 0.004}
    overbooking_limit: 1.15
    overbooking_risk: 2
  seasonal:
    count: 15
    agent: workload_adaptive
    enters: [12, 30]
    leaves: [48, 66]
    resources:
      vCPUs: {capacity: 48, cost: 0.02}
      RAM: {capacity: 192, cost: 0.004}
    overbooking_risk: 2

intermediaries:
  reseller:
    count: 4
    agent: boulware
    requires: {RAM: {min: 16}, Price: {max: 0.5}}
    lots: 2
    instances: 4
    term: 24
    buys_below: 0.7
    markup: {rate: 0.05, utilisation_rate: 0.3}
