"""Counts the instructions of six jobs, and holds them to their budgets."""
