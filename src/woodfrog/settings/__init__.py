"""Every setting is a flag, a WOODFROG_* variable and a key of a TOML file, in that precedence."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, SettingsError

from woodfrog.errors import Reason
from woodfrog.settings.base import ServiceSettings, Settings
from woodfrog.settings.client import ClientSettings
from woodfrog.settings.embedder import EmbedderSettings
from woodfrog.settings.memory import MemorySettings
from woodfrog.settings.supervisor import SupervisorSettings

__all__ = [
    "ClientSettings",
    "EmbedderSettings",
    "MemorySettings",
    "ServiceSettings",
    "SupervisorSettings",
    "TrioSettings",
    "load",
]

S = TypeVar("S", bound=Settings)


class TrioSettings(MemorySettings, EmbedderSettings, SupervisorSettings):
    """The settings of all three services."""


def load(kind: type[S], config: Path | None = None, **flags: Any) -> S:
    """Read one program's settings. A flag of None was not given.

    The file is `config`, or else WOODFROG_CONFIG. One file serves all programs, so it may hold
    the keys of any of them, and no others.
    """
    path = config or os.environ.get("WOODFROG_CONFIG")
    in_file = _read(Path(path)) if path else {}
    try:
        values = {key: value for key, value in in_file.items() if key in kind.model_fields}
        values |= EnvSettingsSource(kind)()
        values |= {key: value for key, value in flags.items() if value is not None}
        return kind(**values)
    except ValidationError as error:
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        raise Reason.INVALID_ARGUMENT.error("bad setting " + "; ".join(problems)) from None
    except SettingsError as error:
        raise Reason.INVALID_ARGUMENT.error(f"{error}: write it as JSON") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise Reason.INVALID_ARGUMENT.error(f"cannot read {path} as UTF-8 TOML: {error}") from None
    known = [*TrioSettings.model_fields, *ClientSettings.model_fields]
    for key in values:
        if key not in known:
            hint = "".join(f"; did you mean {k}?" for k in difflib.get_close_matches(key, known, 1))
            raise Reason.INVALID_ARGUMENT.error(f"{path}: unknown setting {key!r}{hint}")
    return values
