"""The tools. Their docstrings are written for the model. None takes a namespace."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from woodfrog.client import AsyncClient
from woodfrog.mcp import budget, results

_SIMILAR_CHARACTERS = 300

Id = Annotated[str, Field(description="The memory's id, from remember or recall.")]
Type = Annotated[
    str | None, Field(description="Free text. Usual: insight, event, directive, identity.")
]
IfVersion = Annotated[
    int | None, Field(description="Fail unless the memory still has this version.")
]
# Models often write a bare date.
Time = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]


class Tools:
    def __init__(self, client: AsyncClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace

    async def remember(
        self,
        text: Annotated[str, Field(description="One fact, written to make sense on its own.")],
        type: Type = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        source: Annotated[str | None, Field(description="Where it came from.")] = None,
        thread: Annotated[str | None, Field(description="Its conversation or document.")] = None,
        event_time: Annotated[
            Time | None, Field(description="When it happened. UTC if it has no offset.")
        ] = None,
    ) -> results.Effect:
        """Store a new memory, and return its id.

        Nothing is merged or replaced. Memories that resemble it come back in `similar`: if one of
        them is now wrong or redundant, update or forget it by its id.
        """
        added = await self._client.add(
            text,
            namespace=self._namespace,
            type=type,
            tags=tags,
            metadata=metadata,
            source=source,
            thread=thread,
            event_time=event_time,
        )
        effect = results.effect(added)
        if added.similar:
            effect["similar"] = [
                results.excerpt(similar.memory, _SIMILAR_CHARACTERS) for similar in added.similar
            ]
        return effect

    async def recall(
        self,
        query: Annotated[str, Field(description="A question or some words, as plain text.")],
        limit: Annotated[int, Field(ge=1, le=100, description="The most hits to return.")] = 10,
        max_characters: Annotated[
            int, Field(ge=budget.SMALLEST, le=1_000_000, description="The size of the answer.")
        ] = 8000,
        neighbours: Annotated[
            int, Field(ge=0, le=10, description="Members of its thread on each side of a hit.")
        ] = 0,
        type: Annotated[str | None, Field(description="Only memories of this type.")] = None,
        tag: Annotated[str | None, Field(description="Only memories with this tag.")] = None,
        since: Annotated[Time | None, Field(description="Only from this time on.")] = None,
        until: Annotated[Time | None, Field(description="Only before this time.")] = None,
    ) -> results.Recalled:
        """Search memories by meaning and by keyword, best first.

        The hits are the closest that exist, and may not answer the question. If there is a
        `notice`, read it: the answer is incomplete.
        """
        found = await self._client.search(
            query,
            namespace=self._namespace,
            limit=limit,
            neighbours=neighbours,
            filter=_given(type=type, tags=tag),
            since=since,
            until=until,
        )
        return budget.fit(found, max_characters)

    async def get(self, id: Id) -> results.Memory:
        """Return one memory in full."""
        return results.whole(await self._client.get(id, namespace=self._namespace))

    async def update(
        self,
        id: Id,
        text: str | None = None,
        type: Type = None,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        if_version: IfVersion = None,
    ) -> results.Effect:
        """Replace the given fields of one memory. Its id and its other fields stay."""
        changes = _given(text=text, type=type, tags=tags, metadata=metadata)
        return results.effect(
            await self._client.update(
                id, namespace=self._namespace, if_version=if_version, **changes
            )
        )

    async def forget(self, id: Id, if_version: IfVersion = None) -> results.Effect:
        """Delete one memory by its id. `undo` brings it back, until the retention period ends."""
        return results.deletion(
            await self._client.delete(id, namespace=self._namespace, if_version=if_version)
        )

    async def undo(
        self,
        id: Id,
        version: Annotated[
            int | None, Field(description="Go back to this version, from history, instead.")
        ] = None,
    ) -> results.Effect:
        """Reverse the last remember, update or forget of one memory.

        An undo is a change too, so a second one reverses the first. To go further back, name a
        version.
        """
        client, namespace = self._client, self._namespace
        now, *earlier = await client.history(id, namespace=namespace, limit=2)
        if version is None and now.delete_time:
            restored = await client.undelete(id, namespace=namespace, if_version=now.version)
            return results.effect(restored)
        if version is None:
            if not earlier or earlier[0].delete_time:
                return await self.forget(id, now.version)
            version = earlier[0].version
        return results.effect(
            await client.rollback(id, version, namespace=namespace, if_version=now.version)
        )

    async def history(
        self, id: Id, limit: Annotated[int, Field(ge=1, le=100)] = 10
    ) -> results.History:
        """List one memory as it was at each version, newest first. It may be forgotten."""
        revisions = await self._client.history(id, namespace=self._namespace, limit=limit)
        return results.History(revisions=[results.whole(memory) for memory in revisions])

    async def status(self) -> results.Status:
        """Say how many memories there are, and whether recall is working in full."""
        status = await self._client.status()
        return results.Status(
            namespace=self._namespace,
            memory_count=await self._client.count(namespace=self._namespace),
            degraded=status.degraded,
            problems=[f"{each.reason}: {each.message}" for each in status.degradations],
        )


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
