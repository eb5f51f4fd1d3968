"""The programs in examples/, run as their comments say."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.processes import ROOT, environment
from woodfrog import Client

pytestmark = pytest.mark.servers

TOKEN = "lily-pad"
PATH = os.pathsep.join([str(ROOT / ".tools/grpcurl/bin"), os.environ["PATH"]])
NODE = ["node", ROOT / "examples/node/remember.mjs"]
GRPCURL = [ROOT / "examples/grpcurl/remember.sh"]


@pytest.fixture(scope="module", autouse=True)
def tools():
    programs = all(shutil.which(name, path=PATH) for name in ("node", "grpcurl"))
    if not (programs and (ROOT / "examples/node/node_modules").exists()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Node.js, and scripts/install-example-tools to have run")


def run(command, **settings):
    env = environment(**settings) | {"PATH": PATH, "no_proxy": "127.0.0.1"}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def test_node_stores_finds_and_deletes(shared_stack):
    done = run(NODE, target=shared_stack.target)
    assert (done.returncode, done.stderr) == (0, "")
    added, *rest = done.stdout.splitlines()
    assert rest == ["found: Ana is allergic to peanuts", "deleted: 1"]
    outcome, id = added.split()
    stored = shared_stack.client.get(id, namespace="examples/node", show_deleted=True)
    assert (outcome, stored.metadata) == ("OUTCOME_CREATED", {"severity": 3})


def test_grpcurl_stores_finds_and_deletes_by_reflection(shared_stack):
    done = run(GRPCURL, target=shared_stack.target)
    assert (done.returncode, done.stderr) == (0, "")
    added, found, deleted = json.loads("[" + done.stdout.replace("\n}\n{", "},{") + "]")
    assert (added["outcome"], added["indexed"]) == ("OUTCOME_CREATED", True)
    assert ([hit["memory"]["id"] for hit in found["hits"]], found["degraded"]) == (["diet"], False)
    assert deleted["deleted_count"] == 1


def test_both_present_a_token_and_show_degradation(new_stack):
    stack = new_stack(service_token=TOKEN)
    stack.client = Client(stack.target, token=TOKEN)
    stack.start(embedder=False)
    for example in (NODE, GRPCURL):
        refused = run(example, target=stack.target)
        assert (refused.returncode != 0, "bearer token" in refused.stderr) == (True, True)
        done = run(example, target=stack.target, token=TOKEN)
        assert (done.returncode, "EMBEDDER_UNAVAILABLE" in done.stdout + done.stderr) == (0, True)
