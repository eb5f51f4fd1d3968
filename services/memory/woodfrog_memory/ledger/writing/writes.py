"""The rules of each kind of write. A write names memories by id, and never by similarity."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from woodfrog import limits, namespaces
from woodfrog.errors import Reason, WoodfrogError
from woodfrog_memory.ledger import rows, schema
from woodfrog_memory.ledger.reading import reads
from woodfrog_memory.ledger.writing import versions
from woodfrog_memory.ledger.writing.receipts import Receipt
from woodfrog_memory.ledger.writing.versions import Step
from woodfrog_memory.model import records
from woodfrog_memory.model.changes import Draft, OnConflict, Target, naming_item
from woodfrog_memory.model.content import check, same
from woodfrog_memory.model.records import Content, Outcome, Record

_CHUNK = 2000


def add(
    connection: sa.Connection,
    drafts: Sequence[Draft],
    on_conflict: OnConflict = OnConflict.FAIL,
    *,
    refuse_exact: bool = False,
    batch: bool = False,
) -> Receipt:
    """Add the drafts, with the same result as adding them one after another."""
    now, written = records.now(), []
    for start, run in _independent_runs(drafts, refuse_exact):
        names = [(draft.namespace, draft.id) for draft in run]
        stored, erased = rows.by_name(connection, names), versions.last_erased(connection, names)
        planned = []
        for item, (name, draft) in enumerate(zip(names, run, strict=True), start):
            with naming_item(item if batch else None):
                planned.append(
                    _plan_add(stored.get(name), erased.get(name, 0), draft, on_conflict, now)
                )
                if refuse_exact and planned[-1][1] is not Outcome.UNCHANGED:
                    for twin in reads.same_text(connection, *name, draft.content.text):
                        raise duplicate(twin, "has the same text")
        written += _carry_out(connection, planned)
    return Receipt(written)


def duplicate(existing: Record, how: str) -> WoodfrogError:
    return Reason.DUPLICATE.error(
        f"the memory {existing.id!r} {how}; nothing was added", **_naming(existing)
    )


def update(connection: sa.Connection, target: Target, changes: Mapping[str, Any]) -> Receipt:
    old = _load(connection, target, show_deleted=False)
    return _revise(connection, old, check(replace(old.content, **changes)))


def undelete(connection: sa.Connection, target: Target) -> Receipt:
    old = _load(connection, target, show_deleted=True)
    return _revise(connection, old, _unexpired(old))


def roll_back(connection: sa.Connection, target: Target, version: int) -> Receipt:
    old = _load(connection, target, show_deleted=True)
    if (earlier := rows.at_version(connection, old, version)) is None:
        raise Reason.NOT_FOUND.error(f"the memory {old.id!r} has no version {version}")
    return _revise(connection, old, _unexpired(earlier))


def delete(
    connection: sa.Connection,
    targets: Sequence[Target],
    *,
    allow_missing: bool,
    batch: bool = False,
) -> Receipt:
    now = records.now()
    stored = rows.by_name(connection, [(target.namespace, target.id) for target in targets])
    steps = {}
    for item, target in enumerate(targets):
        old = stored.get((target.namespace, target.id))
        if allow_missing and not (old and old.visible(now)):
            continue
        with naming_item(item if batch else None):
            old = _checked(old, target, now, show_deleted=False)
        steps[old.key] = deletion(old, now)
    size = sum(reads.size_of(step.new) for step in steps.values())
    limits.enforce("the reply, which holds each deleted memory,", size, limits.MESSAGE_BYTES)
    return Receipt(
        [(record, Outcome.UPDATED) for record in versions.save(connection, [*steps.values()])]
    )


def deletion(old: Record, now: int) -> Step:
    """A deletion is a new version with a `delete_time`, so it can be undone."""
    return Step(old, replace(old, version=old.version + 1, update_time=now, delete_time=now))


def erase(connection: sa.Connection, target: Target) -> Receipt:
    old = _load(connection, target, show_deleted=True)
    return _erase(connection, target.namespace, schema.memories.c.key == old.key)


def erase_namespace(connection: sa.Connection, namespace: str, expected_count: int) -> Receipt:
    view = reads.View(connection, reads.Scope(namespace))
    if (count := view.count()) != expected_count:
        raise Reason.COUNT_MISMATCH.error(
            f"{namespace!r} holds {count} memories, not {expected_count}; nothing was erased",
            count=count,
        )
    if not view.namespace_keys:
        return Receipt()
    (key,) = view.namespace_keys
    receipt = _erase(connection, namespace, schema.memories.c.namespace_key == key)
    connection.execute(
        schema.keyword_totals.delete().where(schema.keyword_totals.c.namespace_key == key)
    )
    connection.execute(schema.namespaces.delete().where(schema.namespaces.c.key == key))
    return receipt


def _erase(connection: sa.Connection, namespace: str, which: sa.ColumnElement[bool]) -> Receipt:
    count = sum(iter(lambda: versions.destroy(connection, which, _CHUNK), 0))
    # Counting an erasure starts a scrub, which rewrites the ledger's file and the vector index. The
    # canary erases all day and stores nothing secret, so its erasures are not counted.
    if not namespaces.within(namespace, namespaces.CANARY):
        connection.execute(schema.store.update().values(erasures=schema.store.c.erasures + 1))
    return Receipt(erased_count=count)


def _independent_runs(
    drafts: Sequence[Draft], by_text: bool
) -> Iterator[tuple[int, Sequence[Draft]]]:
    """Split a batch into runs that can each be stored in bulk, and give each one's start.

    A new run begins at an item whose id, or with `by_text` whose text, is already in the run.
    """
    start = 0
    seen: set[tuple[str, ...]] = set()
    for at, draft in enumerate(drafts):
        marks = {("id", draft.namespace, draft.id)}
        if by_text:
            marks.add(("text", draft.namespace, draft.content.text))
        if marks & seen:
            yield start, drafts[start:at]
            start, seen = at, set()
        seen |= marks
    yield start, drafts[start:]


def _plan_add(
    old: Record | None, erased_version: int, draft: Draft, on_conflict: OnConflict, now: int
) -> tuple[Step, Outcome]:
    # An imported row may already have expired. Running the import again must not create it again.
    lapsed = old and on_conflict is OnConflict.ACCEPT_IDENTICAL and old.expired(now)
    if old and lapsed and same(old.content, draft.content):
        return Step(old, old), Outcome.UNCHANGED
    if old is None or not old.visible(now):
        version = (old.version if old else erased_version) + 1
        created = now if draft.create_time is None else draft.create_time
        updated = created if draft.update_time is None else draft.update_time
        new = Record(draft.namespace, draft.id, version, draft.content, created, updated)
        return Step(old, new), Outcome.CREATED
    if on_conflict is OnConflict.OVERWRITE or (
        on_conflict is OnConflict.ACCEPT_IDENTICAL and same(old.content, draft.content)
    ):
        return _plan_revision(old, draft.content, now)
    raise Reason.ID_TAKEN.error(
        f"the id {old.id!r} is taken in {old.namespace!r}: "
        "update that memory, or ask to overwrite it",
        **_naming(old),
    )


def _plan_revision(old: Record, content: Content, now: int) -> tuple[Step, Outcome]:
    if old.delete_time is None and same(old.content, content):
        return Step(old, old), Outcome.UNCHANGED
    new = replace(old, content=content, version=old.version + 1, update_time=now, delete_time=None)
    return Step(old, new), Outcome.UPDATED


def _revise(connection: sa.Connection, old: Record, content: Content) -> Receipt:
    return Receipt(_carry_out(connection, [_plan_revision(old, content, records.now())]))


def _carry_out(
    connection: sa.Connection, planned: list[tuple[Step, Outcome]]
) -> list[tuple[Record, Outcome]]:
    steps = [step for step, outcome in planned if outcome is not Outcome.UNCHANGED]
    saved = iter(versions.save(connection, steps))
    return [
        (step.new if outcome is Outcome.UNCHANGED else next(saved), outcome)
        for step, outcome in planned
    ]


def _unexpired(record: Record) -> Content:
    """Its content, without an expiry time that would make it vanish again at once."""
    return (
        replace(record.content, expire_time=None)
        if record.expired(records.now())
        else record.content
    )


def _load(connection: sa.Connection, target: Target, *, show_deleted: bool) -> Record:
    name = (target.namespace, target.id)
    old = rows.by_name(connection, [name]).get(name)
    return _checked(old, target, records.now(), show_deleted=show_deleted)


def _checked(old: Record | None, target: Target, now: int, *, show_deleted: bool) -> Record:
    old = reads.existing(old, target.namespace, target.id, now, show_deleted=show_deleted)
    if target.if_version not in (None, old.version):
        raise Reason.VERSION_MISMATCH.error(
            f"the memory {old.id!r} is at version {old.version}, not {target.if_version}; "
            "nothing was changed",
            **_naming(old),
        )
    return old


def _naming(record: Record) -> dict[str, Any]:
    return {"namespace": record.namespace, "id": record.id, "version": record.version}
