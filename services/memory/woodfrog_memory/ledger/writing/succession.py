"""Ends the memories that a write supersedes. `model/validity.py` has the rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import sqlalchemy as sa

from woodfrog import limits
from woodfrog_memory.ledger import rows
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.ledger.writing.versions import Step
from woodfrog_memory.model import abandonment, validity
from woodfrog_memory.model.records import Content, Record

_REPLY = "the reply, which holds each superseded memory,"


class Succession:
    """Plans within one write, and sees each memory as that write would leave it so far.

    It adds what it reads to `stored`, and the versions that it plans to `planned`.
    """

    def __init__(
        self,
        connection: sa.Connection,
        now: int,
        stored: dict[rows.Name, Record],
        planned: dict[rows.Name, list[Record]],
    ) -> None:
        self._connection, self._now = connection, now
        self._stored, self._planned = stored, planned
        self._cleared: dict[str, set[str]] = defaultdict(set)
        self._reply_bytes = 0

    def end(self, ids: Sequence[str], by: Record) -> tuple[list[Record], Content]:
        """Plan the end of these memories. Returns those that change, and the content for `by`.

        That differs from its own if it is a fact that arrived late, and is outdated already.
        """
        ended, find = [], partial(self._latest, by.namespace)
        for memory_id in ids:
            found = by if memory_id == by.id else find(memory_id)
            old = reads.existing(found, by.namespace, memory_id, self._now, show_deleted=False)
            content, own = validity.succeed(old, by, find, self._now)
            by = replace(by, content=own)
            if content != old.content:
                self._reply_bytes += reads.size_of(old)
                limits.enforce(_REPLY, self._reply_bytes, limits.MESSAGE_BYTES, "bytes or more")
                ended.append(self.revise(old, content))
        return ended, by.content

    def revise(self, old: Record, content: Content) -> Record:
        new = replace(old, content=content, version=old.version + 1, update_time=self._now)
        self._planned.setdefault((new.namespace, new.id), []).append(new)
        return new

    def check_link(self, record: Record, *, must_exist: bool = False) -> None:
        """Once all is planned: refuse a successor that leads back to this memory."""
        if successor := record.content.superseded_by:
            find = partial(self._latest, record.namespace)
            if must_exist:
                reads.existing(
                    find(successor), record.namespace, successor, self._now, show_deleted=True
                )
            validity.check_no_cycle(record, find, self._cleared[record.namespace])

    def steps(self) -> list[Step]:
        return [
            Step(self._stored.get(name), chain[-1], chain[:-1])
            for name, chain in self._planned.items()
        ]

    def _latest(self, namespace: str, memory_id: str) -> Record | None:
        name = namespace, memory_id
        if name in self._planned:
            return self._planned[name][-1]
        if name not in self._stored:
            abandonment.check()
            self._stored.update(rows.by_name(self._connection, [name]))
        return self._stored.get(name)


def check_revision(
    connection: sa.Connection, old: Record, new: Record, now: int, *, restoring: bool
) -> None:
    """Refuse a new version whose end or successor breaks the rules.

    One that is `restoring` an earlier version may name a successor that has been erased since.
    """
    validity.check_times(old, new, copied=restoring)
    if new.content.superseded_by != old.content.superseded_by:
        planned = {(new.namespace, new.id): [new]}
        Succession(connection, now, {}, planned).check_link(new, must_exist=not restoring)
