"""The facts and sentences that justify a decision."""
