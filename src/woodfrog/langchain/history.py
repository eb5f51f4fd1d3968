"""A LangChain chat message history. A message is a memory, so a search finds it too."""

import itertools
import warnings
from collections.abc import Sequence

from langchain_core._api import LangChainDeprecationWarning
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import (
    BaseMessage,
    ToolMessage,
    convert_to_messages,
    message_chunk_to_message,
    messages_from_dict,
)

from woodfrog import namespaces
from woodfrog.client import Client
from woodfrog.transcript import Transcript

# LangChain warns of its base class on subclassing, which would reach those who never use it.
with warnings.catch_warnings(action="ignore", category=LangChainDeprecationWarning):

    class WoodfrogChatMessageHistory(BaseChatMessageHistory):
        """The messages of one thread, or its last `limit`. The async methods run in a thread."""

        def __init__(
            self,
            client: Client,
            thread: str,
            *,
            namespace: str = namespaces.DEFAULT,
            limit: int | None = None,
        ) -> None:
            self._transcript = Transcript(client, thread, namespace, "langchain_message")
            self._limit = limit

        @property
        def messages(self) -> list[BaseMessage]:  # type: ignore[override]
            read = [
                messages_from_dict([{"type": item["type"], "data": item}])[0]
                if "type" in item
                else convert_to_messages([item])[0]
                for item in self._transcript.read(self._limit)
            ]
            # Models refuse a tool's result whose call fell outside the limit.
            return list(itertools.dropwhile(lambda each: isinstance(each, ToolMessage), read))

        def add_messages(self, messages: Sequence[BaseMessage]) -> None:
            whole = map(message_chunk_to_message, convert_to_messages(messages))
            self._transcript.append([each.model_dump(mode="json") for each in whole])

        def clear(self) -> None:
            """Delete the thread's memories. They can be undeleted until retention ends."""
            self._transcript.clear()
