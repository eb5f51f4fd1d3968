"""Search: finds candidates by keyword and by meaning, and ranks them. Start at `pipeline.py`."""
