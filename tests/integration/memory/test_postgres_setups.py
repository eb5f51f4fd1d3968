"""PostgreSQL as it is run in production: with a standby, behind a pooler, as an ordinary role."""

import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.integration.backup.stores import settings_for
from tests.support.postgres import PASSWORD, PgBouncer
from tests.support.processes import Process, environment, free_port, wait_until
from tests.support.stack import fails_with, ids
from woodfrog import WoodfrogError
from woodfrog_memory.ledger.backup.restore import restore

pytestmark = [pytest.mark.servers, pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")]


def add_when_possible(frog, text, id):
    wait_until(lambda: frog.add(text, id=id, request_id=id), ignoring=WoodfrogError)


def test_a_url_with_two_hosts_follows_the_primary_there_and_back(new_stack, postgres_pair):
    stack = new_stack(ledger_url=postgres_pair.new_database()).start()
    frog = stack.client
    frog.add("a dog", id="m0")
    for n in (1, 2):
        postgres_pair.fail_over()
        add_when_possible(frog, f"fact {n}", f"m{n}")
        stack.wait_until_whole()
    assert frog.count() == 3
    assert ids(frog.search("puppy"))[0] == "m0"
    assert frog.verify().ok
    assert PASSWORD not in stack.memory.output()


def test_connections_to_a_primary_that_became_read_only_are_dropped(new_stack, postgres_pair):
    stack = new_stack(ledger_url=postgres_pair.new_database()).start()
    stack.client.add("a dog", id="before")
    old = postgres_pair.primary
    old.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    old.sql("SELECT pg_reload_conf()")
    postgres_pair.catch_up()
    postgres_pair.standby.promote()
    add_when_possible(stack.client, "a cat", "after")
    stack.wait_until_whole()
    assert postgres_pair.standby.sql("SELECT count(*) FROM memories", "paired_1") == 2
    assert "DISK_UNWRITABLE" not in stack.memory.output()


def test_a_standby_serves_reads_and_is_not_called_a_full_disk(new_stack, postgres_pair):
    url = postgres_pair.primary.new_database()
    stack = new_stack(ledger_url=url).start()
    stack.client.add("a dog", id="m")
    postgres_pair.fail_over()
    with fails_with("LEDGER_UNAVAILABLE") as caught:
        stack.client.add("a cat")
    assert "standby" in caught.value.message
    assert stack.client.get("m").text == "a dog"
    postgres_pair.fail_over()
    add_when_possible(stack.client, "a cat", "n")
    stack.wait_until_whole()


def test_a_backup_goes_to_a_url_with_two_hosts_and_names_no_secret(new_stack, postgres_pair):
    stack, target = new_stack().start(), postgres_pair.new_database()
    stack.client.add("a dog")
    report = stack.client.backup(target)
    postgres_pair.fail_over()
    assert stack.client.backup(target).target == report.target
    assert str(postgres_pair.primary.port) in report.target
    for server in (postgres_pair.standby, postgres_pair.primary):
        server.stop()
    with fails_with("BACKUP_FAILED") as caught:
        stack.client.backup(target)
    assert PASSWORD not in f"{report}{caught.value}{stack.client.status()}{stack.memory.output()}"


def test_ledger_backup_lock_and_restore_work_through_pgbouncer(new_stack, postgres, tmp_path):
    ledger, target, restored = (postgres.new_database() for _ in range(3))
    with PgBouncer(postgres) as pooler, ThreadPoolExecutor(4) as threads:
        one, two = (
            new_stack(ledger_url=pooler.url(ledger), data=tmp_path / n).start() for n in "ab"
        )
        list(threads.map(lambda n: one.client.add(f"fact {n}", id=f"m{n}"), range(40)))
        one.client.add("a dog", id="dog")
        two.wait_until_whole()
        for _ in range(10):  # psycopg prepares a statement the fifth time it runs
            assert ids(two.client.search("puppy"))[0] == "dog"
        one.client.backup(pooler.url(target))

        # The first replica's run waits for the target's table, and meanwhile keeps its lock.
        one.client.erase("m0")
        with psycopg.connect(target) as blocker:
            blocker.execute("LOCK memories")
            run = threads.submit(one.client.backup, pooler.url(target))
            wait_until(lambda: two.client.status().backup.state == "running")
            with fails_with("LOCKED"):
                two.client.backup(pooler.url(target))
        run.result()
        two.client.backup(pooler.url(target))
        assert two.client.verify().ok
        assert restore(pooler.url(target), settings_for(pooler.url(restored)))["memories"] == 40
        assert "unexpected_fault" not in one.memory.output() + two.memory.output()
        for stack in (one, two):
            stack.close()


@pytest.fixture
def role(postgres):
    name = f"app_{uuid.uuid4().hex[:8]}"
    postgres.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    return name


def database_for(postgres, role, revoked="CREATE"):
    url = postgres.new_database()
    postgres.sql(f"REVOKE {revoked} ON SCHEMA public FROM PUBLIC", url.rpartition("/")[2])
    return url.replace("//woodfrog:", f"//{role}:")


def follow_advice(postgres, url, message):
    grant = "GRANT" + message.partition("`GRANT")[2].partition("`")[0]
    postgres.sql(grant, url.rpartition("/")[2])


@pytest.mark.parametrize("revoked", ["CREATE", "ALL"])
def test_a_role_that_cannot_create_tables_is_told_the_grant(
    new_stack, postgres, role, revoked, tmp_path
):
    url = database_for(postgres, role, revoked)
    settings = environment(ledger_url=url, data=tmp_path / "refused", port=free_port())
    refused = Process([sys.executable, "-m", "woodfrog_memory"], tmp_path / "log", settings).start()
    assert refused.popen.wait(60) == 6
    said = refused.output()
    assert f"GRANT USAGE, CREATE ON SCHEMA public TO {role};" in said
    assert "Traceback" not in said
    assert PASSWORD not in said
    follow_advice(postgres, url, said)
    stack = new_stack(ledger_url=url).start()
    stack.client.add("a dog")
    assert stack.client.verify().ok


def test_a_backup_and_a_restore_name_the_grant_too(new_stack, postgres, role):
    frog, target = new_stack().start().client, database_for(postgres, role)
    frog.add("a dog")
    with fails_with("BACKUP_FAILED") as caught:
        frog.backup(target)
    follow_advice(postgres, target, caught.value.message)
    frog.backup(target)

    place = database_for(postgres, role)
    with fails_with("LEDGER_UNAVAILABLE") as caught:
        restore(target, settings_for(place))
    follow_advice(postgres, place, caught.value.message)
    assert restore(target, settings_for(place))["memories"] == 1
