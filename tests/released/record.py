"""Records a sample of today's formats: `python -m tests.released.record tests/released/NAME`."""

import json
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from shutil import copyfile

from tests.support.stack import stacks
from woodfrog.transfer import exporting

ANA = {"namespace": "acme/ana"}
FIRST = {"text": "Ana has a dog", "id": "pet", "request_id": "first", **ANA}


def contents(frog):
    """Every version of every memory, in a form that later fields leave alone."""
    fields = ["id", "namespace", "text", "type", "tags", "metadata", "importance", "source"]
    fields += ["thread", "space", "version"]
    fields += [f"{name}_time" for name in ("event", "expire", "create", "update", "delete")]
    versions = [
        {name: getattr(version, name) for name in fields}
        for memory in frog.list(namespace="acme", include_children=True, show_deleted=True)
        for version in frog.history(memory.id, namespace=memory.namespace)
    ]
    return json.loads(json.dumps(versions, default=datetime.isoformat))


def fill(stack):
    frog = stack.client
    frog.add(**FIRST)
    frog.update(
        "pet",
        text="Ana has a brown dog",
        type="identity",
        tags=["pets", "é"],
        metadata={"n": 1, "f": 1.0, "big": 2**60 + 1, "deep": {"x": [None, True]}},
        importance=0.5,
        source="chat",
        thread="t",
        event_time=datetime(2024, 2, 29, 12, 0, 0, 123456, UTC),
        expire_time=datetime(9000, 1, 1, tzinfo=UTC),
        **ANA,
    )
    frog.add("我喜欢北京烤鸭 \0 🐸", id="food", thread="t", **ANA)
    frog.add("word " * 250, id="long", namespace="acme/ben")
    for name in ("deleted", "erased"):
        frog.add(f"to be {name}", id=name, **ANA)
    frog.delete("deleted", **ANA)
    frog.erase("erased", **ANA)
    stack.embedder.kill()
    stack.wait_for_reason("EMBEDDER_UNAVAILABLE")
    frog.add("not embedded yet", id="pending", **ANA)


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).absolute()).mkdir()
    with tempfile.TemporaryDirectory() as scratch, stacks(Path(scratch)) as make:
        fill(stack := make().start())
        text = json.dumps(contents(stack.client), indent=1, ensure_ascii=False)
        (folder / "contents.json").write_text(text + "\n", encoding="utf-8")
        lines = exporting.lines(stack.client, None, include_children=False)
        exporting.write(folder / "export.jsonl", lines)
        stack.client.backup(Path(scratch, "backup.sqlite"))
        stack.memory.stop()
        copyfile(Path(scratch, "backup.sqlite"), folder / "backup.sqlite")
        copyfile(stack.data / "ledger.sqlite", folder / "ledger.sqlite")
