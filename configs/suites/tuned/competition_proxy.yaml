description: The task on which `tuned` is optimised for the competition suite, whose own agents are too slow for a search.
env: {opponents: wide, rounds: [20, 100], issues: [3, 5], values: [3, 6], discounts: 1, private_deadline_chance: 0}
