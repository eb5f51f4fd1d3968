"""A private Woodfrog for a test, a script or a notebook. pytest gets the fixture `woodfrog`."""

from woodfrog.testing.instance import Instance, start

__all__ = ["Instance", "start"]
