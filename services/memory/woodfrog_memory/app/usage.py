"""Reporting what a tenant stores, and the quotas that bear on it."""

from dataclasses import dataclass

from woodfrog import namespaces
from woodfrog_memory.app.caller import Caller
from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger.quotas import totals
from woodfrog_memory.model.quotas import STORED, Quota, Use

_MOST_BELOW = 100


@dataclass(frozen=True)
class Usage:
    namespace: str
    use: Use
    #: Each with its use, or with None if that is not kept, or is not the caller's to see.
    quotas: list[tuple[Quota, Use | None]]
    truncated: bool


async def get_usage(service: Service, caller: Caller, namespace: str) -> Usage:
    """Without a namespace, the use of all that the caller may read."""
    own, rules = caller.prefix(namespace), service.quotas.rules
    tenant, above = caller.tenant(own), rules.covering(own)
    stored = (quota.prefix for quota in above if quota.limits_storage)
    readable = {own, *(each for each in stored if namespaces.within(each, caller.grant.prefix))}
    uses = await service.database.read_for(tenant, totals.held, readable)
    below = await service.database.read_for(tenant, totals.below, rules, own, _MOST_BELOW + 1)
    below.sort(key=_fullest_first)
    quotas = [*((quota, uses.get(quota.prefix)) for quota in above), *below[:_MOST_BELOW]]
    return Usage(own, uses[own], quotas, truncated=len(below) > _MOST_BELOW)


def _fullest_first(pair: tuple[Quota, Use | None]) -> tuple[float, str]:
    quota, use = pair
    return -max(quota.fullness(use or Use(), resource) for resource in STORED), quota.prefix
