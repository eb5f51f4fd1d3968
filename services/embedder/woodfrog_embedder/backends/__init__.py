"""The two places where a model can run: in this process, or at a provider."""
