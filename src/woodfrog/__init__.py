"""Woodfrog."""
