"""Counts the instructions of five jobs, and holds them to their budgets."""
