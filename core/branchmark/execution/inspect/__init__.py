"""Inspect's logs, as tests whose transcripts and recorded scores the executor then scores."""
