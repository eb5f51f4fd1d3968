"""Search: finds candidates by keyword and by meaning, and ranks them."""
