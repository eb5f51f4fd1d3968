"""Tells whether an adopted embedder is the one that this supervisor would start.

An embedder outlives an upgrade and a change of settings, since ending it is up to the policy. So
each start leaves a fingerprint, and the next supervisor compares that with its own.
"""

import hashlib
import importlib.metadata
import sys
from pathlib import Path

from pydantic import SecretStr

from woodfrog import settings
from woodfrog.errors import InvalidInputError
from woodfrog.serving import incarnation


def record(chosen: settings.SupervisorSettings) -> None:
    _file(chosen).write_text(_fingerprint(chosen))


def is_outdated(chosen: settings.SupervisorSettings) -> bool:
    try:
        return _file(chosen).read_text() != _fingerprint(chosen)
    except FileNotFoundError:
        return True  # The first release left none.


def _file(chosen: settings.SupervisorSettings) -> Path:
    return incarnation.folder(chosen.data) / "launch"


def _fingerprint(chosen: settings.SupervisorSettings) -> str:
    try:
        own = {
            name: value.get_secret_value() if isinstance(value, SecretStr) else value
            for name, value in settings.load(settings.EmbedderSettings)
        }
    except InvalidInputError:
        own = {}  # The embedder refuses them too, and its last exit shows why.
    program = (importlib.metadata.version("woodfrog"), sys.prefix, chosen.embedder_command)
    return hashlib.sha256(repr((program, own)).encode()).hexdigest()
