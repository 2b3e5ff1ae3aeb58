"""Calling endpoints: request and response mapping, the HTTP client, retries and limits."""
