"""Runs one backup in a child process, so that it cannot hold the service's GIL or delay its exit.

The two addresses go over standard input, since a command line would show their passwords to
everyone. The child stops when that pipe closes, so it does not outlive the service.
"""

import asyncio
import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import structlog

from woodfrog.errors import Reason, WoodfrogError
from woodfrog.serving import logs
from woodfrog_memory.ledger.backends.postgresql_urls import is_postgres_url
from woodfrog_memory.ledger.backup import locations
from woodfrog_memory.ledger.backup.tables import TableReport
from woodfrog_memory.ledger.database import Database

log = structlog.get_logger()

# Guessed: how long the child has to roll back. If it is killed, the target's database does that.
_STOP_SECONDS = 1


async def back_up(ledger: Path | str, target: locations.Location) -> list[TableReport]:
    """Cancelling this stops the child."""
    environment = dict(os.environ)
    if isinstance(target.address, Path):
        # SQLite's scratch files hold memories and can be as large as the backup.
        environment["SQLITE_TMPDIR"] = str(target.address.parent)
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, env=environment
    )
    assert child.stdin is not None
    assert child.stdout is not None
    try:
        child.stdin.write(json.dumps([str(ledger), str(target.address)]).encode() + b"\n")
        line = await child.stdout.readline()
    finally:
        child.stdin.close()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), _STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                child.kill()
        code = await child.wait()
    if not line.endswith(b"\n"):
        how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
        raise Reason.BACKUP_FAILED.error(
            f"the backup to {target.name} failed: its process {how}. The target holds a whole "
            "backup if it did before."
        )
    reply = json.loads(line)
    if "fault" in reply:
        log.error("unexpected_fault", job="backup", **reply["fault"])
        raise Reason.INTERNAL.error(
            f"unexpected {reply['fault']['error']} in the backup; the memory log has more"
        )
    if "reason" in reply:
        raise Reason[reply["reason"]].error(reply["message"], **reply["details"])
    return [TableReport(**report) for report in reply["tables"]]


def _answer(ledger: str, target: str) -> dict[str, Any]:
    # Imported late: the service imports this module too, and has no use for Alembic.
    from woodfrog_memory.ledger.backup import snapshot

    try:
        database = Database(ledger if is_postgres_url(ledger) else Path(ledger))
        return {"tables": [*map(asdict, snapshot.back_up(database, locations.parse(target)))]}
    except WoodfrogError as error:
        return {"reason": error.reason, "message": error.message, "details": error.details}
    except Exception as error:  # noqa: BLE001 - a traceback's message may quote a memory
        return {"fault": logs.fault(error)}


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    # The handler cannot run during a long statement, and a dead service is not there to kill it.
    time.sleep(_STOP_SECONDS)
    os._exit(128 + signal.SIGTERM)


def _main() -> None:
    # A signal becomes an exception, so that the target is rolled back and no journal is left.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    if request := sys.stdin.readline():
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        reply = _answer(*json.loads(request))
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    _main()
