type: negmas.outcomes.outcome_space.CartesianOutcomeSpace
name: order
issues:
- {name: Version, type: CategoricalIssue, values: ['1.10', 'no']}
- {name: Count, type: ContiguousIssue, values: [1, 3]}
- {name: Price, type: ContinuousIssue, values: [0.0, 50.0]}
