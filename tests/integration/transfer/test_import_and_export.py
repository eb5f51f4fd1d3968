"""`woodfrog import` and `woodfrog export` against a real memory service."""

import json
import select
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.support.command_line import CommandLine
from tests.support.processes import wait_until
from tests.support.stack import stacks

COUNTS = ("created_count", "updated_count", "unchanged_count", "failed_count")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """With no embedder, and room for one write at a time."""
    with stacks(tmp_path_factory.mktemp("transfer")) as make:
        yield make(embedder="none", max_writes=1).start(embedder=False)


@pytest.fixture
def cli(stack):
    return CommandLine(target=stack.target)


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def counts(report):
    return tuple(report[name] for name in COUNTS)


def texts(stack, namespace):
    return [memory.text for memory in stack.client.list(namespace=namespace, page_size=1000)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "Zoë"}\n{"text": "two"}\n{"text": "two"}\n'),
        ("a.json", '[{"text": "Zoë"}, {"text": "two"}, {"text": "two"}]'),
        ("a.csv", "\ufeffText;Importance\r\nZoë;0,5\r\ntwo;\r\ntwo;\r\n"),
        ("a.tsv", "text\ttype\nZoë\tevent\ntwo\t\ntwo\t\n"),
        ("a.txt", "Zoë\n\ntwo\n\ntwo"),
        ("a.md", "Zoë\n\ntwo\n\ntwo"),
    ],
)
def test_each_format_goes_in_once_however_often_it_is_imported(
    stack, cli, namespace, tmp_path, name, content
):
    (file := tmp_path / name).write_bytes(content.encode())
    command = ("import", file, "-n", namespace)
    assert "would be: 3 created" in cli(*command, "--dry-run").out
    assert counts(cli.json(*command)) == (3, 0, 0, 0)
    assert counts(cli.json(*command)) == (0, 0, 3, 0)
    assert texts(stack, namespace) == ["Zoë", "two", "two"]


def test_bad_rows_are_named_by_line_the_rest_go_in_and_the_exit_code_is_10(
    stack, cli, namespace, tmp_path
):
    stack.client.add("was here first", id="taken", namespace=namespace)
    rows = [
        {"text": "one", "id": "1"},
        {"text": "x", "colour": "red"},
        {"text": "x", "space": "nowhere"},  # only the service can know these three
        {"text": "usurper", "id": "taken"},
        {"text": "one again", "id": "1"},
        {"text": "two"},
    ]
    (file := tmp_path / "rows.jsonl").write_text(lines(rows))
    command = ("import", file, "-n", namespace)

    report = cli.json(*command, code=10)
    assert counts(report) == (2, 0, 0, 4)
    assert [(failure["line"], failure["reason"]) for failure in report["failures"]] == [
        (2, "INVALID_ARGUMENT"),
        (3, "UNKNOWN_SPACE"),
        (4, "ID_TAKEN"),
        (5, "ID_TAKEN"),
    ]
    assert f"{file}, line 2: unknown field 'colour'" in cli(*command, code=10).err
    assert texts(stack, namespace) == ["was here first", "one", "two"]

    report = cli.json(*command, "--overwrite", "--extra-as-metadata", code=10)
    assert counts(report) == (1, 2, 2, 1)
    assert stack.client.count(namespace=namespace, filter={"metadata.colour": "red"}) == 1


@pytest.mark.parametrize("victim", ["import", pytest.param("service", marks=pytest.mark.slow)])
def test_an_interrupted_import_run_again_finishes_without_duplicates(
    stack, cli, namespace, tmp_path, victim
):
    rows = [{"text": f"row {n % 400}"} for n in range(1100)]
    # It stalls midway, on complaints about bad rows that nobody reads.
    (file := tmp_path / "rows.jsonl").write_text(lines([*rows[:600], *[{}] * 1500, *rows[600:]]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with cli.spawn("import", file, "-n", namespace, **pipes) as run:
        try:
            # The first complaint comes after the reply to the first batch, not just its commit.
            wait_until(lambda: select.select([run.stderr], [], [], 0)[0])
            assert stack.client.count(namespace=namespace)
            if victim == "service":
                stack.memory.kill()
                said = run.communicate(timeout=60)[1]
                assert (run.returncode, "Run it again to finish" in said) == (6, True)
                stack.start_memory()
        finally:
            run.kill()

    file.write_text(lines(rows))
    assert counts(cli.json("import", file, "-n", namespace)) == (600, 0, 500, 0)
    assert texts(stack, namespace) == [row["text"] for row in rows]


def test_one_files_rows_are_never_taken_for_anothers(stack, cli, namespace, tmp_path):
    command = ("import", "-n", namespace)
    for name, text in (("a.jsonl", "same"), ("b.jsonl", "same"), ("a.jsonl", "rewritten")):
        (tmp_path / name).write_text(lines([{"text": text}]))
        assert counts(cli.json(*command, tmp_path / name)) == (1, 0, 0, 0)
    for created in (1, 0):
        assert cli.json(*command, "-", input='{"text": "piped"}')["created_count"] == created
    assert texts(stack, namespace) == ["same", "same", "rewritten", "piped"]


def test_an_import_waits_out_push_back(stack, cli, namespace, tmp_path):
    def refusals():
        return stack.metric("grpc_server_handled_total", grpc_code="ResourceExhausted")

    (file := tmp_path / "rows.jsonl").write_text(lines({"text": f"{n}"} for n in range(10)))
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(stack.data / "ledger.sqlite")) as db:
        # Another write takes the only place, and keeps it while it waits for this lock.
        before = refusals()
        db.execute("BEGIN IMMEDIATE")
        blocker = pool.submit(stack.client.add, "in the way", namespace=f"{namespace}/other")
        wait_until(lambda: stack.metric("woodfrog_writes_in_flight"))
        importing = pool.submit(cli.json, "import", file, "-n", namespace)
        wait_until(lambda: refusals() >= before + 2)
        db.rollback()
        assert blocker.result().outcome == "created"
        assert counts(importing.result()) == (10, 0, 0, 0)


def test_export_then_import_keeps_ids_fields_times_and_order(
    stack, cli, shared_stack, namespace, tmp_path
):
    frog, child = shared_stack.client, f"{namespace}/é"
    frog.add(
        " Zoë\r\n\u2028 \0 🐸 ",
        id="z",
        namespace=namespace,
        type="event",
        tags=["a, b", "[c"],
        metadata={"big": 2**70, "one": 1.0, "none": None, "text": {"id": ""}},
        importance=0.0,
        source="chat",
        thread="t",
        event_time=datetime(1901, 2, 3, 4, 5, 6, 7, UTC),
        expire_time=datetime(2999, 1, 1, tzinfo=UTC),
    )
    frog.add_many([{"text": "later", "id": id, "thread": "t"} for id in "ba"], namespace=namespace)
    frog.add("007", id="007", namespace=child)
    frog.update("b", namespace=namespace, text="revised")
    frog.delete(frog.add("gone", namespace=namespace).memory.id, namespace=namespace)
    file, scope = tmp_path / "out.jsonl", ("-n", namespace, "--include-children")

    source = CommandLine(target=shared_stack.target)
    assert source.json("export", file, *scope)["exported_count"] == 4
    assert counts(cli.json("import", file)) == (4, 0, 0, 0)

    original, copy = (
        [replace(m, version=0) for m in client.list(namespace=namespace, include_children=True)]
        for client in (frog, stack.client)
    )
    assert repr(copy) == repr(original)
    assert cli("export", "-", *scope).out.encode() == file.read_bytes()
    assert file.read_bytes() in cli("export", "-").out.encode()
    assert counts(source.json("import", file)) == (0, 0, 4, 0)
