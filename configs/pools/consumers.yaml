description: The consumers of the provider's environment. They share one offer search, so mixing them costs little.
opponents:
  - boulware
  - linear
  - conceder
  - tit_for_tat
  - market_driven
  - reputation
