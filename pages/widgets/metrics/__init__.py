"""Listing, editing and trying metrics."""
