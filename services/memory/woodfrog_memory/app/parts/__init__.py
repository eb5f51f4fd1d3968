"""The long-lived parts of the service, in which search, index, spaces and jobs meet."""
