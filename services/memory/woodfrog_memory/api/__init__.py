"""The ways to call the service. Each decodes a request, calls `app`, and encodes the reply."""
