"""Search: text analysis, the two legs, and their fusion."""
