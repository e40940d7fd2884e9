"""Strategies that play one of several others: by ordered rules, or by a regression of their payoffs."""
