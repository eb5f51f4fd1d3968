"""What the clients return."""


class Memory:
    """One thing that an agent remembers."""
