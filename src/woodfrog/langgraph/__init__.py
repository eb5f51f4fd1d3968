"""A LangGraph store."""

try:
    from woodfrog.langgraph.store import WoodfrogStore
except ModuleNotFoundError as error:
    raise ImportError(
        "this needs the langgraph extra: pip install 'woodfrog[langgraph]'"
    ) from error

__all__ = ["WoodfrogStore"]
