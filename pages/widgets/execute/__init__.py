"""The Execute form, and sweeps."""
