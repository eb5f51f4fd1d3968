"""Programs that know only the OpenAPI document: a generated client, and generated requests."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.http import connect, ok, operations
from tests.support.processes import ROOT, environment

EXAMPLE = ROOT / "examples/typescript"
#: They take a path or an address, and a generated one could be anybody's.
REACHING_OUT = ("backup", "reindex")
#: With no supervisor, they can only answer 503.
SUPERVISORS = ("supervisor_status", "decisions", "restart")


def run(command, folder, **settings):
    env = environment(**settings) | {"no_proxy": "127.0.0.1", "NO_COLOR": "1"}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.servers
def test_a_generated_typescript_client_calls_the_service(shared_stack, tmp_path):
    if not (shutil.which("npm") and (EXAMPLE / "node_modules").exists()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Node.js, and scripts/install-example-tools to have run")
    for name in (".npmrc", "package.json", "tsconfig.json", "remember.ts"):
        shutil.copy(EXAMPLE / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(EXAMPLE / "node_modules")
    for script in ("generate", "start"):
        url = f"http://127.0.0.1:{shared_stack.port + 4}"
        done = run(["npm", "run", "--silent", script], tmp_path, url=url)
        assert done.returncode == 0, done.stdout + done.stderr

    added, *rest = done.stdout.splitlines()
    assert rest == [
        "ended: Ana lives in Porto",
        "found: Ana lives in Lisbon",
        "deleted: 1",
        "then: 404 NOT_FOUND",
    ]
    outcome, id = added.split()
    stored = shared_stack.client.get(id, namespace="examples/typescript", show_deleted=True)
    assert (outcome, stored.metadata) == ("created", {"confirmed": True})

    # Types that allowed anything would have compiled too.
    program = tmp_path / "remember.ts"
    wrong = program.read_text().replace("deleted_count", "count").replace(", query }", " }")
    program.write_text(wrong)
    complaints = run(["npm", "start", "--silent"], tmp_path, url=url).stdout
    assert "Property 'count' does not exist" in complaints
    assert "Property 'query' is missing" in complaints


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_generated_requests_get_only_the_replies_that_the_document_describes(new_stack, tmp_path):
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        supervisor = f"127.0.0.1:{nobody.getsockname()[1]}"
        stack = new_stack(http_port="auto", supervisor_target=supervisor).start()
        stack.client.add_many([{"text": f"note {n}", "id": str(n)} for n in range(3)], wait=True)
        with connect(stack.port) as http:
            names = {each.name for each in operations(ok(http.get("/openapi.json")))}
        command = [
            Path(sys.executable).with_name("schemathesis"),
            *("--config-file", Path(__file__).with_name("schemathesis.toml")),
            *("run", f"http://127.0.0.1:{stack.port + 4}/openapi.json"),
            *(f"--exclude-operation-id={name}" for name in REACHING_OUT + SUPERVISORS),
        ]
        done = run(command, tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    tested = int(re.search(r"Tested: (\d+)", done.stdout)[1])
    assert tested == len(names - {*REACHING_OUT, *SUPERVISORS})
    assert "unexpected_fault" not in stack.memory.output()
    assert stack.client.verify().ok
