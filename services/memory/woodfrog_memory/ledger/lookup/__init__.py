"""Lookup tables that every write keeps up to date: keywords, tags and metadata values."""
