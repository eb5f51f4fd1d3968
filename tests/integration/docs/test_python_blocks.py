"""Each page's ```python blocks run in order, on an empty store with the default model.

A block that cannot run is fenced ```py instead.
"""

import subprocess
import sys

import pytest

from tests.support import manual
from tests.support.processes import environment
from tests.support.trio import Trio

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    """Its embedder and its supervisor serve every page."""
    with Trio(tmp_path_factory.mktemp("manual")) as trio:
        trio.client.wait(timeout=600)
        yield trio


@pytest.mark.parametrize("page", [page for page in manual.PAGES if manual.program(page)])
def test_the_examples_of_a_page_run(page, trio, new_stack, tmp_path):
    stack = new_stack(embedder=f"127.0.0.1:{trio.port + 1}", query_deadline=30)
    stack.start(embedder=False).wait_until_whole()
    script = tmp_path / page.replace("/", "-")
    script.write_text(manual.program(page), encoding="utf-8")

    env = environment(target=stack.target, supervisor=f"127.0.0.1:{trio.port + 2}")
    env |= {"LANGSMITH_TRACING_V2": "false"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
