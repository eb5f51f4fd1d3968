"""A model behind an OpenAI-compatible embeddings API. Nothing here imports torch."""
