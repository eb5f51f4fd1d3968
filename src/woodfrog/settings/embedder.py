"""Settings of the embedder."""

from woodfrog.settings.base import ServiceSettings


class EmbedderSettings(ServiceSettings):
    model: str = "intfloat/e5-small-v2"
    """A Hugging Face encoder's name, or a local folder."""
