"""Times the migration of a large ledger from the first format, after killing one halfway.

`python -m benchmarks.upgrade`, with `--ledger-url` for an empty PostgreSQL database. SQL fills the
table of memories. No migration touches the vectors or the keyword index, so they are left empty.
"""

import multiprocessing
import tempfile
import time
from contextlib import closing
from multiprocessing.synchronize import Event
from pathlib import Path

import sqlalchemy as sa
import typer
from alembic import command, config

from benchmarks.report import Report
from woodfrog_memory.ledger import store
from woodfrog_memory.ledger.database import WHOLE_STORE, Database

_FIRST = "0001"
# One memory in ten has an array in its metadata, whose members need new filter entries.
_FILL = sa.text("""
    WITH RECURSIVE numbers (n) AS
        (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :count)
    INSERT INTO memories (namespace_key, id, version, text_hash, moment, space, create_time,
        update_time, tags_json, metadata_json, text)
    SELECT 1 + n / 1000, 'm' || n, 1, :hash, n, 'default', n, n, '[]',
        CASE WHEN n % 10 = 0 THEN '{"people":["Ana","Ben"]}' ELSE '{"n": 1}' END, :text
    FROM numbers
""")


def fill(database: Database, count: int) -> None:
    with database.writing(WHOLE_STORE) as connection:
        setup = config.Config(attributes={"connection": connection})
        setup.set_main_option("script_location", "woodfrog_memory.ledger:migrations")
        command.upgrade(setup, _FIRST)
        names = [{"name": f"user-{number}"} for number in range(1 + count // 1000)]
        connection.execute(sa.text("INSERT INTO namespaces (name) VALUES (:name)"), names)
        text = "a turn of a chat, of the usual length. " * 4
        text_value = text if database.embedded else text.encode()
        connection.execute(_FILL, {"count": count, "hash": bytes(16), "text": text_value})


def migrate(location: Path | str, begun: Event) -> None:
    with closing(Database(location)) as database:
        begun.set()
        store.prepare(database)


def state(database: Database) -> dict[str, object]:
    with database.reading() as connection:
        return {
            "format": store.format_of(connection),
            "memories": connection.scalar(sa.text("SELECT count(*) FROM memories")),
            "filter entries": connection.scalar(sa.text("SELECT count(*) FROM attributes")),
        }


def main(memories: int = 1_000_000, ledger_url: str = "") -> None:
    report, processes = Report("upgrade"), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        location = ledger_url or Path(folder, "ledger.sqlite")
        with closing(Database(location)) as database:
            fill(database, memories)
            began, used = time.perf_counter(), time.process_time()
            with database.writing(WHOLE_STORE) as connection:
                store.migrate(connection)
                rehearsal = time.perf_counter() - began
                row = {"s": rehearsal, "CPU s": time.process_time() - used}
                connection.rollback()
            report.table("rehearsal", {"rolled back": row})
            rows = {"before": state(database)}
            for name, patience in (("killed halfway", rehearsal / 2), ("started again", None)):
                begun = processes.Event()
                (child := processes.Process(target=migrate, args=(location, begun))).start()
                begun.wait()
                began = time.perf_counter()
                child.join(patience)
                child.kill()
                child.join()
                seconds = time.perf_counter() - began
                rows[name] = state(database) | {"s": seconds, "exit status": child.exitcode}
    report.table("PostgreSQL" if ledger_url else "SQLite", rows)


if __name__ == "__main__":
    typer.run(main)
