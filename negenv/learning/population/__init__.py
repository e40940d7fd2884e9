"""Population training: policy-space response oracles (PSRO)."""
