"""What a Python function closes over, reads and calls."""
