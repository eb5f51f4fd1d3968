"""Small writes for the jobs that look after the ledger. They change no memory."""

import sqlalchemy as sa

from woodfrog_memory.ledger import schema


def mark_scrubbed(connection: sa.Connection, erasures: int) -> None:
    """Record that the first `erasures` erasures have left the ledger's files."""
    behind = schema.store.c.scrubbed_erasures < erasures
    connection.execute(schema.store.update().where(behind).values(scrubbed_erasures=erasures))


def test_write(connection: sa.Connection) -> None:
    """Insert a row and delete it. It is too large to fit in the unused space of a full disk."""
    row = {
        "namespace": "",  # which no real request has
        "request_id": "",
        "payload_digest": bytes(1 << 18),
        "time": 0,
        "reply_json": "",
    }
    connection.execute(schema.requests.insert(), row)
    connection.execute(schema.requests.delete().where(schema.requests.c.namespace == ""))
