"""What a backup holds: a ledger's tables, and a manifest in place of the ledger's version table.

Without the version table, a service cannot mistake a backup for a ledger and write to it. The
table is put back only for the length of a migration.
"""

from typing import Any

import pydantic
import sqlalchemy as sa
from alembic import command, config

from woodfrog.errors import Reason
from woodfrog_memory.ledger import schema, store

#: The version of the manifest and of `tables.encode`. The tables have the ledger's own format.
FORMAT = 1

# These exist in a backup and stay empty: they are derived, or mean nothing in another epoch.
_LEFT_OUT = (
    "keyword",
    "changes",
    "backup_runs",
    "commits",
    "losses",
    "clock_readings",
    "quota",
    "alembic_version",
)
#: The tables that are copied.
TABLES = [table for name, table in schema.metadata.tables.items() if not name.startswith(_LEFT_OUT)]

_manifest = sa.Table("woodfrog_backup", sa.MetaData(), sa.Column("manifest", sa.Text()))


class _Versioned(pydantic.BaseModel, frozen=True):
    format: int


class Contents(pydantic.BaseModel, frozen=True):
    row_count: int
    digest: str


class Manifest(_Versioned, frozen=True):
    ledger_format: str = pydantic.Field(pattern=r"^\d{4}$")
    store_id: str
    epoch: str
    #: When the snapshot was taken, in microseconds since the Unix epoch.
    time: int
    #: How many of the store's erasures have left this database's files too.
    scrubbed_erasures: int
    tables: dict[str, Contents]


class DamagedError(Exception):
    """The database is a backup, and its manifest cannot be read."""


def read_manifest(connection: sa.Connection, name: str) -> Manifest | None:
    """The manifest, or None if the database is empty. Anything else is refused."""
    inspector = sa.inspect(connection)
    found = {*inspector.get_table_names(), *inspector.get_view_names()}
    if not found:
        return None
    if {"alembic_version", "store", "memories"} <= found:
        raise Reason.STORE_MISMATCH.error(
            f"{name} is a live ledger, not a backup, and was left as it is. Name another place; "
            "to copy that ledger, run `woodfrog backup` against the service that has it."
        )
    if _manifest.name not in found:
        raise Reason.STORE_MISMATCH.error(
            f"{name} holds tables that are not a Woodfrog backup, and was left as it is. "
            "A backup needs a file or a database of its own."
        )
    try:
        text = connection.execute(sa.select(_manifest)).scalar_one()
        if _Versioned.model_validate_json(text).format <= FORMAT:
            manifest = Manifest.model_validate_json(text)
            if manifest.ledger_format <= store.FORMAT:
                return manifest
    except (pydantic.ValidationError, sa.exc.NoResultFound, sa.exc.MultipleResultsFound):
        raise DamagedError("its manifest is damaged") from None
    raise Reason.STORE_MISMATCH.error(f"{name} was written by a later Woodfrog: upgrade this one")


def write_manifest(connection: sa.Connection, manifest: Manifest) -> None:
    connection.execute(_manifest.delete())
    connection.execute(_manifest.insert(), {"manifest": manifest.model_dump_json()})


def make_current(connection: sa.Connection, manifest: Manifest | None) -> None:
    """Create a backup's tables, or migrate them, inside the caller's transaction."""
    if manifest and manifest.ledger_format == store.FORMAT:
        return
    if manifest:
        command.stamp(_alembic(connection), manifest.ledger_format)
    store.migrate(connection)
    connection.exec_driver_sql("DROP TABLE alembic_version")
    _manifest.create(connection, checkfirst=True)
    if connection.dialect.name == "postgresql":
        # The planner's statistics keep sample values, which would outlive their erasure.
        for table in TABLES:
            unsampled = ", ".join(f'ALTER "{column.name}" SET STATISTICS 0' for column in table.c)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} {unsampled}")


def create_ledger(connection: sa.Connection, ledger_format: str) -> list[sa.Table]:
    """Create an empty ledger of a backup's own format, and return the tables to copy into it."""
    command.upgrade(_alembic(connection), ledger_format)
    tables = sa.MetaData()

    # They are read from one kind of database and written to another, so get the portable types.
    @sa.event.listens_for(tables, "column_reflect")
    def portable(_inspector: sa.Inspector, _table: sa.Table, column: dict[str, Any]) -> None:
        generic = column["type"].as_generic()
        column["type"] = schema.AnyText() if column["name"] == "text" else generic

    tables.reflect(connection, only=lambda name, _: not name.startswith(_LEFT_OUT))
    return tables.sorted_tables


def _alembic(connection: sa.Connection) -> config.Config:
    setup = config.Config(attributes={"connection": connection})
    setup.set_main_option("script_location", "woodfrog_memory.ledger:migrations")
    return setup
