"""A session for the OpenAI Agents SDK. An item is a memory, so a search finds it too."""

import asyncio
from typing import cast

try:
    from agents import SessionSettings, TResponseInputItem
except ModuleNotFoundError as error:
    raise ImportError(
        "this needs the openai-agents extra: pip install 'woodfrog[openai-agents]'"
    ) from error

from woodfrog import namespaces
from woodfrog.client import Client
from woodfrog.transcript import Transcript

__all__ = ["WoodfrogSession"]


class WoodfrogSession:
    """The items of the thread that `session_id` names. Its calls run in a thread."""

    def __init__(
        self,
        client: Client,
        session_id: str,
        *,
        namespace: str = namespaces.DEFAULT,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id, self.session_settings = session_id, session_settings
        self._transcript = Transcript(client, session_id, namespace, "openai_agents_item")

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        return cast(list[TResponseInputItem], await asyncio.to_thread(self._transcript.read, limit))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await asyncio.to_thread(self._transcript.append, items)

    async def pop_item(self) -> TResponseInputItem | None:
        return cast("TResponseInputItem | None", await asyncio.to_thread(self._transcript.pop))

    async def clear_session(self) -> None:
        """Delete the thread's memories. They can be undeleted until retention ends."""
        await asyncio.to_thread(self._transcript.clear)
