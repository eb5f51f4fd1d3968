"""Entities and relations when the embedder is away, in a backup, and after an erasure."""

import pytest

from tests.support.command_line import CommandLine
from tests.support.processes import wait_until
from tests.support.stack import fails_with

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::woodfrog.DegradedWarning")]


def names(found):
    return [hit.entity.name for hit in found.hits]


def test_without_the_embedder_entities_are_found_by_name_until_it_is_back(new_stack):
    stack = new_stack().start(embedder=False)
    frog = stack.client
    assert not frog.put_entity("Ana Silva", aliases=["Boss", "+?"], description="doctor").indexed
    frog.relate("Boss", "works_at", "Acme")
    for query in ("ana silva", "BOSS", "Silva", "+?"):
        assert names(frog.search_entities(query)) == ["Ana Silva"]
    assert frog.search_entities("Boss").reasons == ["EMBEDDER_UNAVAILABLE"]
    assert len(frog.path("Acme", "Boss").relations) == 1
    with fails_with("EMBEDDER_UNAVAILABLE"):
        frog.search_entities("physician")

    stack.embedder.start()
    stack.wait_until_whole()
    found = frog.search_entities("physician")
    assert (names(found)[0], found.degraded) == ("Ana Silva", False)


def test_a_backup_restores_the_graph_with_its_merges_and_its_history(new_stack, tmp_path):
    frog = new_stack(embedder="none").start(embedder=False).client
    frog.add("hers", entities=["A. Silva"])
    frog.put_entity("Ana Silva", aliases=["Ana"])
    old = frog.relate("A. Silva", "works_at", "Acme", event_time="2024-03-01T00:00Z").memory
    frog.relate("Ana", "works_at", "Zeta", supersedes=[old.id])
    frog.merge_entities("A. Silva", into="Ana")

    def state(client):
        walks = [client.related("Ana", as_of=time) for time in (None, "2024-04-01T00:00Z")]
        return client.get_entity("Ana"), walks, client.history(old.id), client.count()

    frog.backup(tmp_path / "backup.sqlite")
    CommandLine()("restore", tmp_path / "backup.sqlite", "--data", tmp_path / "restored")
    copy = new_stack(embedder="none", data=tmp_path / "restored").start(embedder=False).client
    assert state(copy) == state(frog)
    copy.unmerge_entity("A. Silva")
    assert (copy.get_entity("Ana").memories, copy.verify().ok) == ([], True)


def test_an_erased_graph_leaves_no_name_in_any_file(new_stack):
    stack = new_stack(embedder="none").start(embedder=False)
    frog, mine = stack.client, {"namespace": "ana"}

    def files_with(word):
        wait_until(lambda: frog.status().unscrubbed_erasures == 0)
        files = (each for each in stack.data.rglob("*") if each.is_file())
        return [each.name for each in files if word in each.read_bytes().lower()]

    frog.put_entity("Ana", aliases=["xyzzy"], request_id="r", **mine)
    frog.relate("Ana", "knows", "plugh", request_id="s", **mine)
    frog.put_entity("Ana", namespace="ana2")
    assert files_with(b"xyzzy")

    for record in frog.delete_entity("Ana", **mine).memories:
        frog.erase(record.id, **mine)
    assert (files_with(b"xyzzy"), bool(files_with(b"plugh"))) == ([], True)
    frog.erase_namespace("ana", expected_count=0)
    assert files_with(b"plugh") == []
    assert [each.name for each in frog.list_entities(namespace="ana2")] == ["Ana"]
