"""The plumbing that the three services share. Client commands never import it."""
