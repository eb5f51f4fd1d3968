"""LangChain: a vector store, a chat message history, and a retriever of context."""

try:
    import langchain_core as _  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "this needs the langchain extra: pip install 'woodfrog[langchain]'"
    ) from error

from woodfrog.langchain.history import WoodfrogChatMessageHistory
from woodfrog.langchain.retriever import WoodfrogRetriever
from woodfrog.langchain.vector_store import WoodfrogVectorStore

__all__ = ["WoodfrogChatMessageHistory", "WoodfrogRetriever", "WoodfrogVectorStore"]
