"""What the last sync of a folder left, so that the next need not parse and list it all again.

The store is the truth. A cache that is lost, stale or damaged costs time and nothing else.
"""

import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Cache:
    #: The version and the options with which the notes were read.
    reading: str = ""
    #: A hash of the bytes of each note whose memories are in step, by path.
    digests: dict[str, str] = field(default_factory=dict)
    #: The source and the update time of each live memory, by id.
    memories: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: The folders on which another file system was mounted.
    mounts: list[str] = field(default_factory=list)


def path_of(name: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (home if home.is_absolute() else Path("~/.cache").expanduser()) / "woodfrog/sync" / name


def load(path: Path) -> Cache:
    try:
        return Cache(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return Cache()


def save(path: Path, cache: Cache) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(json.dumps(vars(cache)))
    Path(draft.name).replace(path)
