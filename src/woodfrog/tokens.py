"""Bearer tokens: what one allows, and the file that holds their hashes."""

import hashlib
import json
import secrets
import tomllib
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from woodfrog import namespaces
from woodfrog.errors import Reason, WoodfrogError


class Role(StrEnum):
    """Each role includes those before it."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(other)


class Grant(BaseModel):
    """What a caller may do."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    role: Role
    #: The namespace that the caller is confined to, with those below it. Empty: none.
    prefix: str = ""

    @field_validator("prefix")
    @classmethod
    def _is_a_namespace(cls, prefix: str) -> str:
        return prefix and namespaces.check(prefix)


class _Entry(Grant):
    name: str = ""
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class _File(BaseModel, extra="forbid"):
    token: list[_Entry] = []


def digest(token: str) -> str:
    # A token has 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


def read(path: Path) -> dict[str, Grant]:
    """The grants in a token file, by digest."""
    try:
        parsed = _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(f"{p + 1}," if isinstance(p, int) else p for p in first["loc"])
        raise _bad(path, f"{where}: {first['msg']}") from None
    except FileNotFoundError:
        raise _bad(path, "it is not there. `woodfrog token create` makes it") from None
    except (OSError, ValueError) as error:
        raise _bad(path, str(error)) from None
    grants: dict[str, Grant] = {entry.sha256: entry for entry in parsed.token}
    if len(grants) < len(parsed.token):
        # Otherwise the last would win, and removing it would not revoke the token.
        raise _bad(path, "two entries have one sha256, and a token has one role and one prefix")
    return grants


def _bad(path: Path, problem: str) -> WoodfrogError:
    return Reason.INVALID_ARGUMENT.error(f"cannot use the token file {path}: {problem}")


def create(path: Path, name: str, grant: Grant) -> str:
    """Add a token's hash to the file, and return the token, which is stored nowhere."""
    path.touch(mode=0o600)
    read(path)
    token = "wf_" + secrets.token_urlsafe(32)
    fields = {"name": name, "role": grant.role, "prefix": grant.prefix, "sha256": digest(token)}
    # A JSON string is also a TOML string.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    with path.open("a", encoding="utf-8") as file:
        file.write("\n".join(["", "[[token]]", *lines, ""]))
    return token
