"""The background jobs of the service."""
