"""Listing, editing and trying endpoints."""
