"""Comparing runs, and what helped."""
