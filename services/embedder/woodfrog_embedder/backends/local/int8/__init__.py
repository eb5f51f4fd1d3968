"""The fast path on x86: BERT-family layers in 8-bit integers, compiled on first use."""
