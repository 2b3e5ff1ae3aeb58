"""A test set's page, and importing tests."""
