"""What a release stored opens, whole, in every later one. The samples never change."""

import json
import subprocess
from pathlib import Path
from shutil import copyfile

import pytest

from tests.released.record import ANA, FIRST, contents
from tests.support.processes import WOODFROG
from tests.support.stack import ids

pytestmark = pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parent.glob("v*/")), ids=lambda path: path.name
)


def expected(sample):
    return json.loads((sample / "contents.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("kind", ["ledger", "backup"])
def test_a_ledger_or_backup_opens_whole_and_takes_writes(new_stack, tmp_path, sample, kind):
    stack = new_stack(sweep_interval="1d")
    copy = copyfile(sample / f"{kind}.sqlite", tmp_path / f"{kind}.sqlite")
    if kind == "ledger":
        stack.data = stack.settings["data"] = tmp_path
    else:
        subprocess.run([WOODFROG, "restore", copy, "--data", stack.data], check=True)
    frog = stack.start().client

    assert json.dumps(contents(frog)) == json.dumps(expected(sample))
    assert stack.embedder.embedded() == ["not embedded yet"]
    assert frog.verify().ok
    assert ids(frog.search("北京", mode="keyword", **ANA))[0] == "food"
    assert ids(frog.search("puppy", filter={"metadata.big": 2**60 + 1}, **ANA)) == ["pet"]
    assert frog.count(filter={"metadata.deep.x": {"$contains": True}}, **ANA) == 1
    assert frog.add(**FIRST).memory.version == 1
    assert frog.add("again", id="erased", **ANA).memory.version == 2


def test_an_export_imports_whole(new_stack, sample):
    stack = new_stack().start(embedder=False)
    command = [WOODFROG, "import", sample / "export.jsonl", "--target", stack.target]
    subprocess.run(command, check=True)
    newest = {version["id"]: version for version in reversed(expected(sample))}
    live = [each | {"version": 1} for each in reversed(newest.values()) if not each["delete_time"]]
    assert json.dumps(contents(stack.client)) == json.dumps(live)
