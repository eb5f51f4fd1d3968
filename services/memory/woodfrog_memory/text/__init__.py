"""Text analysis: keyword terms, chunks of long texts, and times named in words. No I/O."""
