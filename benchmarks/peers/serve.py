"""Runs one system, and answers a line of JSON with a line of JSON."""

import json
import sys
import time
from pathlib import Path

replies, sys.stdout = sys.stdout, sys.stderr

from benchmarks.peers import systems  # noqa: E402 - libraries may print as they load

system = getattr(systems, sys.argv[1])(Path(sys.argv[2]), *sys.argv[3:])
for line in sys.stdin:
    method, arguments = json.loads(line)
    began = time.perf_counter()
    result = getattr(system, method)(*arguments)
    print(json.dumps([result, time.perf_counter() - began]), file=replies, flush=True)
