"""Turns reply messages into records."""

import json
from datetime import UTC, datetime
from typing import Any, cast

from woodfrog import records
from woodfrog.v1 import memory_pb2 as pb
from woodfrog.v1 import supervisor_pb2


def _time(message: Any, field: str) -> datetime | None:
    return getattr(message, field).ToDatetime(UTC) if message.HasField(field) else None


def _seconds(message: Any, field: str) -> float | None:
    return getattr(message, field).ToNanoseconds() / 1e9 if message.HasField(field) else None


def memory(m: pb.Memory) -> records.Memory:
    return records.Memory(
        id=m.id,
        namespace=m.namespace,
        text=m.text,
        type=m.type or None,
        tags=list(m.tags),
        metadata=json.loads(m.metadata_json) if m.metadata_json else {},
        importance=m.importance if m.HasField("importance") else None,
        source=m.source or None,
        thread=m.thread or None,
        event_time=_time(m, "event_time"),
        expire_time=_time(m, "expire_time"),
        space=m.space,
        version=m.version,
        create_time=_time(m, "create_time"),
        update_time=_time(m, "update_time"),
        delete_time=_time(m, "delete_time"),
    )


def _outcome(number: pb.Outcome.ValueType) -> records.Outcome:
    return cast(records.Outcome, pb.Outcome.Name(number).removeprefix("OUTCOME_").lower())


def written(
    r: pb.UpdateMemoryResponse | pb.UndeleteMemoryResponse | pb.RollbackMemoryResponse,
) -> records.Written:
    return records.Written(memory=memory(r.memory), outcome=_outcome(r.outcome), indexed=r.indexed)


def added(r: pb.AddMemoryResponse) -> records.Added:
    return records.Added(
        memory=memory(r.memory),
        outcome=_outcome(r.outcome),
        indexed=r.indexed,
        similar=[records.Similar(memory=memory(s.memory), score=s.score) for s in r.similar],
        similar_unchecked=r.similar_unchecked or None,
    )


def batch_added(r: pb.BatchAddMemoriesResponse) -> records.BatchAdded:
    return records.BatchAdded(
        results=[
            records.Written(memory=memory(w.memory), outcome=_outcome(w.outcome), indexed=r.indexed)
            for w in r.results
        ],
        created_count=r.created_count,
        updated_count=r.updated_count,
        unchanged_count=r.unchanged_count,
        indexed=r.indexed,
    )


def _hit(h: pb.Hit) -> records.Hit:
    why = h.explanation
    return records.Hit(
        memory=memory(h.memory),
        score=h.score,
        explanation=records.Explanation(
            parts=dict(sorted(why.parts.items())),
            keyword_rank=why.keyword_rank or None,
            vector_rank=why.vector_rank or None,
            similarity=why.similarity if why.HasField("similarity") else None,
        ),
        before=[memory(m) for m in h.before],
        after=[memory(m) for m in h.after],
    )


def found(r: pb.SearchMemoriesResponse) -> records.Found:
    return records.Found(
        hits=[_hit(h) for h in r.hits],
        degraded=r.degraded,
        reasons=list(r.reasons),
        message=r.message or None,
        pending=r.pending,
        set_aside=r.set_aside,
    )


def duplicates(r: pb.ListDuplicatesResponse) -> records.Duplicates:
    return records.Duplicates(
        pairs=[
            records.DuplicatePair(first=memory(p.first), second=memory(p.second), score=p.score)
            for p in r.pairs
        ],
        pair_count=r.pair_count,
        sweep=[records.ThresholdCount(threshold=t.threshold, count=t.count) for t in r.sweep],
        checked_count=r.checked_count,
        unchecked_count=r.unchecked_count,
    )


def space(s: pb.SpaceStatus) -> records.SpaceStatus:
    reindex = records.ReindexProgress(
        model=s.reindex.model,
        done_count=s.reindex.done_count,
        total_count=s.reindex.total_count,
        blocked=s.reindex.blocked or None,
    )
    return records.SpaceStatus(
        name=s.name,
        model=s.model or None,
        fingerprint=s.fingerprint or None,
        dimension=s.dimension or None,
        embedder_ready=s.embedder_ready,
        pending=s.pending,
        reindex=reindex if s.HasField("reindex") else None,
    )


def status(r: pb.MemoryServiceGetStatusResponse) -> records.Status:
    backup = records.BackupStatus(
        target=r.backup.target,
        state=r.backup.state,
        start_time=_time(r.backup, "start_time"),
        error=r.backup.error or None,
        last_success_time=_time(r.backup, "last_success_time"),
    )
    return records.Status(
        pid=r.pid,
        start_time=_time(r, "start_time"),
        version=r.version,
        degraded=r.degraded,
        degradations=[
            records.Degradation(
                reason=d.reason, message=d.message, since=_time(d, "since"), space=d.space or None
            )
            for d in r.degradations
        ],
        memory_count=r.memory_count,
        pending=r.pending,
        set_aside=r.set_aside,
        set_aside_memories=[
            records.SetAside(namespace=m.namespace, id=m.id, reason=m.reason)
            for m in r.set_aside_memories
        ],
        spaces=[space(s) for s in r.spaces],
        backup=backup if r.HasField("backup") else None,
    )


def backed_up(r: pb.BackupResponse) -> records.BackedUp:
    tables = [
        records.TableReport(
            table=t.table,
            row_count=t.row_count,
            upserted_count=t.upserted_count,
            deleted_count=t.deleted_count,
            digest=t.digest,
        )
        for t in r.tables
    ]
    return records.BackedUp(target=r.target, tables=tables)


def verified(r: pb.VerifyResponse) -> records.Verified:
    checks = [
        records.Check(
            part=c.part,
            checked_count=c.checked_count,
            missing_count=c.missing_count,
            extra_count=c.extra_count,
            different_count=c.different_count,
            error=c.error or None,
            repaired=c.repaired,
        )
        for c in r.checks
    ]
    return records.Verified(ok=r.ok, checks=checks)


def decision(d: supervisor_pb2.Decision) -> records.Decision:
    action = supervisor_pb2.Action.Name(d.action).removeprefix("ACTION_").lower()
    return records.Decision(
        time=_time(d, "time"),
        embedder=d.embedder,
        action=cast(records.Action, action),
        reason=d.reason,
        message=d.message,
        uptime_seconds=_seconds(d, "uptime"),
        wait_seconds=_seconds(d, "wait"),
        trigger=d.trigger,
    )


def _embedder(e: supervisor_pb2.SupervisedEmbedder) -> records.SupervisedEmbedder:
    last_exit = records.Exit(
        time=_time(e.last_exit, "time"),
        code=e.last_exit.code if e.last_exit.HasField("code") else None,
        log_lines=list(e.last_exit.log_lines),
    )
    return records.SupervisedEmbedder(
        name=e.name,
        phase=e.phase,
        progress=e.progress or None,
        pid=e.pid or None,
        uptime_seconds=_seconds(e, "uptime"),
        model=e.model or None,
        runtime=e.runtime or None,
        decision=decision(e.decision) if e.HasField("decision") else None,
        last_exit=last_exit if e.HasField("last_exit") else None,
    )


def supervisor_status(
    r: supervisor_pb2.SupervisorServiceGetStatusResponse,
) -> records.SupervisorStatus:
    canary = records.CanaryStatus(
        ok=r.canary.ok,
        error=r.canary.error or None,
        last_run_time=_time(r.canary, "last_run_time"),
        last_success_time=_time(r.canary, "last_success_time"),
    )
    return records.SupervisorStatus(
        pid=r.pid,
        start_time=_time(r, "start_time"),
        min_uptime_seconds=r.min_uptime.ToNanoseconds() / 1e9,
        embedders=[_embedder(e) for e in r.embedders],
        canary=canary if r.HasField("canary") else None,
        error=r.error or None,
    )
