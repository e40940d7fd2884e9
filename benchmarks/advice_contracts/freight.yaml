description: A year of full truckloads on one lane.
issues:
  Price: {range: [900, 1600], unit: EUR/load}
  Volume: {range: [200, 600], step: 100, unit: loads}
  Transit: {values: [24, 36, 48, 72], unit: hours}
  Fuel surcharge: {range: [0, 12], step: 1, unit: "%"}
  Payment: {values: [net 14, net 30, net 45, net 60]}
parties:
  buyer:
    reservation: {Price: 1320, Volume: 400, Transit: 48, Fuel surcharge: 7, Payment: net 30}
    preferences:
      Price: {weight: 48, best: 1000, worst: 1450, veto: true}
      Volume: {weight: 10, best: 200, worst: 600}
      Transit: {weight: 22, table: {24: 10, 36: 8, 48: 5, 72: 0}, only: [24, 36, 48]}
      Fuel surcharge: {weight: 13, best: 0, worst: 12}
      Payment: {weight: 7, table: {net 14: 0, net 30: 5, net 45: 8, net 60: 10}}
  carrier:
    reservation: {Price: {between: [1080, 1260]}, Volume: 400, Transit: 48, Fuel surcharge: 6, Payment: net 30}
    preferences:
      Price: {weight: {between: [35, 60]}, best: 1600, worst: {between: [900, 1020]}, veto: true}
      Volume: {weight: {between: [12, 30]}, best: 600, worst: 200}
      Transit: {weight: {between: [5, 18]}, table: {24: 0, 36: 6, 48: 9, 72: 10}}
      Fuel surcharge: {weight: {between: [6, 16]}, best: 12, worst: 0}
      Payment: {weight: {between: [5, 20]}, table: {net 14: 10, net 30: 7, net 45: 3, net 60: 0}}
