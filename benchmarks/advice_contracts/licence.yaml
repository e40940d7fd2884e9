description: The renewal of a software licence.
issues:
  Annual fee: {range: [60000, 140000], unit: USD}
  Term: {range: [1, 5], step: 1, unit: years}
  Yearly increase: {range: [0, 9], step: 0.5, unit: "%"}
  Support: {values: [business hours, extended hours, around the clock]}
  Training: {range: [0, 10], step: 2, unit: days}
  Case study: {values: [none, anonymous, named]}
parties:
  buyer:
    reservation: {Annual fee: 108000, Term: 3, Yearly increase: 5, Support: extended hours, Training: 2, Case study: anonymous}
    preferences:
      Annual fee: {weight: 45, best: 70000, worst: 120000, veto: true}
      Term: {weight: 14, best: 1, worst: 5}
      Yearly increase: {weight: 17, best: 0, worst: 7, veto: true}
      Support: {weight: 14, table: {business hours: 0, extended hours: 7, around the clock: 10}}
      Training: {weight: 7, best: 10, worst: 0}
      Case study: {weight: 3, table: {none: 10, anonymous: 8, named: 0}}
  vendor:
    reservation: {Annual fee: {between: [80000, 102000]}, Term: 3, Yearly increase: 4, Support: extended hours, Training: 4, Case study: none}
    preferences:
      Annual fee: {weight: {between: [35, 55]}, best: 140000, worst: {between: [60000, 72000]}, veto: true}
      Term: {weight: {between: [15, 30]}, best: 5, worst: 1}
      Yearly increase: {weight: {between: [6, 16]}, best: 9, worst: 0}
      Support: {weight: {between: [3, 12]}, table: {business hours: 10, extended hours: 7, around the clock: 0}}
      Training: {weight: {between: [1, 5]}, best: 0, worst: 10}
      Case study: {weight: {between: [2, 12]}, table: {none: 0, anonymous: 3, named: 10}}
