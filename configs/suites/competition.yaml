description: ANAC winners and ANL 2026 finalists, in NegMAS mechanisms. `benchmarks.competition` installs them.
episodes: 120
env: {opponents: competition}
# A part without `reservations` samples private reservation values, as the default suite does.
parts:
  - {rounds: 20}
  - {rounds: 20, reservations: 0}
  - {rounds: 100}
  - {rounds: 100, reservations: 0}
  - {rounds: 1000}
  - {rounds: 1000, reservations: 0}
tuned: tuned/competition.yaml
