"""The tutorial, followed from start to end: its commands print what the page shows."""

import re
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support import manual
from tests.support.processes import ROOT, WOODFROG, environment
from tests.support.trio import Trio

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

PAGE = "docs/tutorial.md"
# A score's digits depend on the runtime that the CPU allows.
SCORE = re.compile(r"(?m)^\d\.\d{3}")


def transcript():
    """Each command of the ```console blocks, with the output shown below it."""
    blocks = manual.FENCE.findall((ROOT / PAGE).read_text(encoding="utf-8"))
    console = "".join(text for language, text in blocks if language == "console")
    return [step.split("\n", 1) for step in re.split(r"(?m)^\$ ", console)[1:]]


def test_the_tutorial_prints_what_it_shows(tmp_path):
    steps = transcript()
    assert any("DEGRADED" in shown for _, shown in steps)
    with Trio(tmp_path) as trio:
        env = environment(target=trio.target)
        subprocess.run([sys.executable, "-c", manual.program(PAGE)], env=env, check=True)
        _, embedder, _ = trio.processes()
        for command, shown in steps:
            program, *words = shlex.split(command)
            if program == "kill":
                embedder.send_signal(signal.Signals[words[0].replace("-", "SIG")])
                continue
            printed = subprocess.check_output(
                [WOODFROG, *words], env=env, stderr=subprocess.STDOUT, text=True
            )
            # A terminal shows these lines as a spinner, which leaves no trace.
            printed = re.sub(r"(?m)^waiting.*\n", "", printed)
            expected = shown.replace(":7451", f":{trio.port + 1}")
            assert SCORE.sub("score", printed) == SCORE.sub("score", expected), command
