"""The MCP reference memory server, which npm installs into this folder on first use."""

import os
import shutil
import subprocess
from pathlib import Path

import mcp
import pytest
from filelock import FileLock

_FOLDER = Path(__file__).parent
_PROGRAM = _FOLDER / "node_modules/@modelcontextprotocol/server-memory/dist/index.js"


def client(file):
    """A client of a new server, which keeps its graph in `file`."""
    if not shutil.which("npm"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Node.js and npm")
    with FileLock(_FOLDER / ".install.lock"):
        if not _PROGRAM.exists():
            subprocess.run(["npm", "ci", "--silent"], cwd=_FOLDER, check=True)
    env = {"MEMORY_FILE_PATH": str(file)}
    return mcp.Client(mcp.StdioServerParameters(command="node", args=[str(_PROGRAM)], env=env))
