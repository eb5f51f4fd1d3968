"""Checks each quota's running total against the memories that it stands for."""

import sqlalchemy as sa

from woodfrog_memory.ledger.quotas import totals
from woodfrog_memory.model.checks import Check
from woodfrog_memory.model.quotas import Use

PART = "quotas"


def compare(connection: sa.Connection) -> Check:
    errors = totals.errors(connection)
    return Check(PART, checked_count=len(errors), different_count=len(wrong(errors)))


def wrong(errors: list[totals.Error]) -> list[str]:
    return [error.prefix for error in errors if error.amount != Use()]
