"""Tracked experiments, their plans, and the registry."""
