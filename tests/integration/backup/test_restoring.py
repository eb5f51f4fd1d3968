"""A store that is backed up, restored and served again; and `verify` on a running one."""

import pytest

from tests.integration.backup.stores import sql
from tests.support.command_line import CommandLine
from tests.support.postgres import PASSWORD

pytestmark = pytest.mark.slow

TEXTS = {"dog": "the dog barks", "car": "the car is red", "doctor": "see the doctor"}


def filled(stack):
    stack.start().client.add_many([{"id": id, "text": text} for id, text in TEXTS.items()])
    stack.client.update("dog", tags=["loud"], metadata={"n": 2**60})
    stack.client.delete("doctor")
    stack.wait_until_whole()
    return stack


def seen(stack):
    """What a user can see of a store."""
    frog = stack.client
    return (
        list(frog.list(show_deleted=True)),
        frog.history("dog"),
        [hit.memory.id for hit in frog.search("puppy", mode="vector").hits],
        [hit.memory.id for hit in frog.search("red", mode="keyword").hits],
        frog.count(filter={"metadata.n": 2**60}),
    )


def moved(new_stack, source, target, **ledger):
    """Back `source` up to `target`, restore that as `ledger` says, and serve it."""
    printed = CommandLine(target=source.target)("backup", target)
    printed_too = CommandLine(**ledger)("restore", target)
    stack = new_stack(**ledger).start()
    assert seen(stack) == seen(source)
    assert stack.embedder.embedded() == []
    assert CommandLine(target=stack.target).json("verify")["ok"]
    told = f"{printed} {printed_too} {source.client.status()} {source.memory.output()}"
    assert PASSWORD not in told
    return stack


def test_a_restored_store_answers_as_before_without_embedding_again(new_stack, tmp_path):
    original, target = filled(new_stack()), tmp_path / "backup.sqlite"
    restored = moved(new_stack, original, target, data=tmp_path / "restored")

    cli = CommandLine(target=restored.target)
    assert "never overwrites" in cli("restore", target, "--data", original.data, code=4).err
    assert "another epoch" in cli("backup", target, code=4).err


@pytest.mark.servers
def test_a_store_moves_from_sqlite_to_postgresql_and_back(new_stack, postgres, tmp_path):
    small = filled(new_stack())
    ledger = {"data": tmp_path / "large", "ledger_url": postgres.new_database()}
    large = moved(new_stack, small, tmp_path / "backup.sqlite", **ledger)
    large.client.add("a second dog, written on PostgreSQL")
    large.wait_until_whole()

    moved(new_stack, large, tmp_path / "down.sqlite", data=tmp_path / "small-again")
    moved(new_stack, small, postgres.new_database(), data=tmp_path / "from-postgresql")


def test_verify_finds_what_each_index_has_wrong_and_repair_puts_it_right(new_stack):
    stack = filled(new_stack())
    cli, ledger, before = (
        CommandLine(target=stack.target),
        stack.data / "ledger.sqlite",
        seen(stack),
    )
    assert cli("verify").out.count(" ok\n") == 3
    car = "(SELECT key FROM memories WHERE id = 'car')"
    # Behind the service's back, so that the indexes no longer match the ledger.
    sql(
        ledger,
        "DELETE FROM keywords",
        f"UPDATE vectors SET data = (SELECT data FROM vectors WHERE memory_key <> {car})"
        f" WHERE memory_key = {car}",
    )

    checks = cli.json("verify", code=10)["checks"]
    assert [(c["missing_count"], c["different_count"]) for c in checks] == [(0, 0), (2, 0), (0, 1)]
    assert cli("verify", "--repair").out.count(" repaired\n") == 2
    assert cli.json("verify")["ok"]
    assert seen(stack)[3] == before[3] == ["car"]

    sql(ledger, "UPDATE memories SET text = 'the cat is red' WHERE id = 'car'")
    assert "did not verify: ledger" in cli("verify", "--repair", code=10).err
