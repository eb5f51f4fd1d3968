"""The legs of a search. A leg is one way of finding candidates: by keyword, or by vector."""
