"""The list of runs, a run's page, and its results."""
