"""Checking the ledger, and comparing each index with it."""

import asyncio

from woodfrog_memory.app.service import Service
from woodfrog_memory.ledger import audit
from woodfrog_memory.ledger.database import WHOLE_STORE
from woodfrog_memory.ledger.embeddings import backlog
from woodfrog_memory.model.checks import Verification


async def verify(service: Service, *, repair: bool) -> Verification:
    """A repair rebuilds any index that differs, and retries texts that the embedder failed on."""
    database = service.database
    checks = [
        await asyncio.to_thread(audit.check_ledger, database),
        await asyncio.to_thread(audit.check_keywords, database, repair),
    ]
    checks += [await each.index.verify(repair) for each in service.spaces.active() if each.index]
    if repair:
        await database.write(WHOLE_STORE, backlog.retry_set_aside)
    return Verification(checks)
