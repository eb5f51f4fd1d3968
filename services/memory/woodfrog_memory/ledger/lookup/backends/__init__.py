"""The implementations of `keyword_table.KeywordTable`, one for each database."""
