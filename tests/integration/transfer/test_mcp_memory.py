"""A memory.jsonl that does not map one to one. test_mcp_graph.py imports a real server's file."""

import json

from tests.support.command_line import CommandLine


def entity(name, *observations):
    return {"type": "entity", "name": name, "entityType": "person", "observations": observations}


def test_nothing_is_lost_to_a_clash_of_names_or_a_bad_line(shared_stack, namespace, tmp_path):
    frog, cli = shared_stack.client, CommandLine(target=shared_stack.target)
    frog.put_entity("Robert", aliases=["Bo"], namespace=namespace)
    lines = [
        entity("Ana", "one", " "),
        entity("ANA", "two", "one"),
        entity("Bo", "three"),
        entity(" ", "nobody's"),
        {"type": "relation", "from": "Ana", "relationType": "knows"},
        {"type": "relation", "from": "Bo", "to": "Cy", "relationType": "knows"},
    ]
    (file := tmp_path / "memory.jsonl").write_text("\n".join(map(json.dumps, lines)))

    report = cli.json("import", file, "-n", namespace, code=10)
    assert [each["line"] for each in report["failures"]] == [4, 5]
    assert report["skipped"] == {
        "blank observations": 1,
        "entities named like an earlier one, which gets their observations": 1,
        "entities that the namespace has already": 1,
    }
    stored = [(each.text, *each.entities) for each in frog.list(namespace=namespace)]
    assert stored == [("one", "Ana"), ("two", "Ana"), ("three", "Robert")]
    (relation,) = frog.list_relations(namespace=namespace)
    assert (relation.source, relation.type, relation.target) == ("Robert", "knows", "Cy")
    assert cli.json("import", file, "-n", namespace, code=10)["created_count"] == 0
