"""The symmetric game in which each party selects an agent: its equilibrium, and each agent's regret."""
