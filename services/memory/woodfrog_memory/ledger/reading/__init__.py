"""Queries for memories, within a scope and a filter."""
