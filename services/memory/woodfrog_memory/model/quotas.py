"""Which quotas cover a namespace, what counts against them, and when they refuse."""

import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from woodfrog import fields, namespaces
from woodfrog.errors import Reason, WoodfrogError
from woodfrog.fields import Kind
from woodfrog.settings.quotas import EACH, Limits
from woodfrog_memory.model.records import Record

Stored = Literal["memories", "bytes"]
STORED: tuple[Stored, ...] = ("memories", "bytes")
RATE = "requests_per_second"

#: The fields whose bytes count. The others are short, so the count of memories bounds them.
SIZED = [field for field in fields.CONTENT if field.kind in (Kind.TEXT, Kind.JSON, Kind.NAMES)]


@dataclass(frozen=True)
class Use:
    """What is stored, or a change in that."""

    memories: int = 0
    bytes: int = 0

    def __add__(self, other: "Use") -> "Use":
        return Use(self.memories + other.memories, self.bytes + other.bytes)

    def __sub__(self, other: "Use") -> "Use":
        return Use(self.memories - other.memories, self.bytes - other.bytes)


def use_of(record: Record | None) -> Use:
    """`totals.BYTES` must agree with this."""
    if record is None or record.delete_time is not None:
        return Use()
    values = ((getattr(record.content, field.attribute), field.empty) for field in SIZED)
    texts = (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value, empty in values
        if value and value != empty
    )
    return Use(1, sum(len(text.encode()) for text in texts))


def prefixes(namespace: str) -> list[str]:
    """The namespace and those above it, outermost first. The canary's has no quota."""
    if not namespace or namespaces.within(namespace, namespaces.CANARY):
        return []
    return list(itertools.accumulate(namespace.split("/"), "{}/{}".format))


@dataclass(frozen=True)
class Quota:
    prefix: str
    #: Its key in the setting: the prefix, or a pattern such as "users/*".
    rule: str
    limits: Limits

    @property
    def limits_storage(self) -> bool:
        return (self.limits.memories, self.limits.bytes) != (None, None)

    def fullness(self, use: Use, resource: Stored) -> float:
        """The share of a limit that is used: 1 is full, and 0 is also for no limit."""
        limit: int | None = getattr(self.limits, resource)
        used: int = getattr(use, resource)
        return 0 if limit is None else used / limit if limit else max(used, 1)

    def growing(self, change: Use) -> list[Stored]:
        """The limits that a change could pass. A tenant that is over one may still shrink."""
        if change.memories < 0:  # a removal goes through, whatever else it has to rewrite
            return []
        return [r for r in STORED if getattr(self.limits, r) is not None and getattr(change, r) > 0]

    def check(self, before: Use, change: Use) -> None:
        for resource in self.growing(change):
            limit, more = getattr(self.limits, resource), getattr(change, resource)
            if getattr(before, resource) + more > limit:
                # Not how much is used: the caller's token may reach only a part of the prefix.
                raise Reason.QUOTA_EXCEEDED.error(
                    f"the quota of {self.prefix!r} limits {resource} to {limit:,}, and has no "
                    f"room for {more:,} more; nothing was changed. Delete some, or have it raised.",
                    **self._naming(resource, limit),
                )

    def too_fast(self, wait: float) -> WoodfrogError:
        rate = f"{self.limits.requests_per_second:g}"
        return Reason.RATE_LIMITED.error(
            f"the quota of {self.prefix!r} limits {RATE} to {rate}; nothing was done",
            retry_after=wait,
            **self._naming(RATE, rate),
        )

    def _naming(self, resource: str, limit: object) -> dict[str, Any]:
        return {"quota": self.prefix, "rule": self.rule, "resource": resource, "limit": limit}


@dataclass(frozen=True)
class Rules:
    """The setting `quotas`."""

    limits: Mapping[str, Limits]

    def at(self, prefix: str) -> Quota | None:
        """The quota of exactly this prefix. One that names it replaces that of a pattern."""
        parent, slash, _ = prefix.rpartition("/")
        for rule in (prefix, parent + slash + EACH):
            if rule in self.limits:
                return Quota(prefix, rule, self.limits[rule])
        return None

    def covering(self, namespace: str) -> list[Quota]:
        return list(filter(None, map(self.at, prefixes(namespace))))

    def named(self) -> list[Quota]:
        return [Quota(r, r, limits) for r, limits in self.limits.items() if not r.endswith(EACH)]

    def patterns(self) -> list[str]:
        return [rule for rule in self.limits if rule.endswith(EACH)]
