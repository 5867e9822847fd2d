"""The HTTP API, its database and its background jobs."""
