"""A supervisor that is set up wrongly says how, and starts nothing."""

import json
import subprocess
import sys

import pytest

from tests.support.processes import environment, free_port

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({"kubeconfig": ""}, 2, "Outside a pod, set --kubeconfig"),
        ({"kubeconfig": "malformed"}, 2, "cannot use the kubeconfig"),
        ({"webhook_cert": "malformed", "webhook_key": "absent"}, 2, "the webhook's certificate"),
        ({"data": "damaged"}, 4, "move it away and start again"),
    ],
)
def test_the_cause_is_named(tmp_path, settings, code, words):
    port = free_port()
    cluster = {"name": "c", "cluster": {"server": f"http://127.0.0.1:{port}"}}
    context = {"name": "c", "context": {"cluster": "c"}}
    config = {"clusters": [cluster], "contexts": [context], "current-context": "c"}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    (tmp_path / "malformed").write_text(f"token: [{SECRET}")
    (tmp_path / "damaged" / "supervisor").mkdir(parents=True)
    (tmp_path / "damaged" / "supervisor" / "journal.json").write_text("{")
    usual = {"driver": "kubernetes", "kubeconfig": "kubeconfig", "data": "data", "port": port}
    # Where the tests themselves run in a pod, that cluster must not be found.
    env = {k: v for k, v in environment(**usual | settings).items() if "KUBERNETES_" not in k}

    command = [sys.executable, "-m", "woodfrog_supervisor"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    assert words in done.stderr
    assert SECRET not in done.stderr
    assert "Traceback" not in done.stderr
