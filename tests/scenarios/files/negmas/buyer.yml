type: ExpDiscountedUFun
discount: 0.5
reserved_value: -.inf
ufun:
  type: LinearAdditiveUtilityFunction
  reserved_value: -.inf
  values:
  - {type: TableFun, mapping: {'no': 0.0, '1.10': 1.0}}
  - {type: TriangularFun, start: 1, middle: 2, end: 4}
  - {type: AffineFun, slope: -0.02, bias: 1.0}
  weights: [0.2, 0.3, 0.5]
