"""Memories in files: reading the formats that people have, importing them, and exporting."""
