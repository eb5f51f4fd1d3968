"""The embedder service: text in, vectors out, with the model in a process of its own."""
