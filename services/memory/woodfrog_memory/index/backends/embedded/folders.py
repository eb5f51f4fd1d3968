"""Where the builds are kept on disk.

DATA/index/EPOCH-GENERATION/BUILD/shard/       the library's files
DATA/index/EPOCH-GENERATION/BUILD/mark.json    written last; the highest BUILD with one is live
DATA/index/EPOCH-GENERATION/BUILD/seal.json    checksums; see records.py
"""

import shutil
from collections.abc import Collection
from pathlib import Path

SHARD, MARK, SEAL = "shard", "mark.json", "seal.json"


def of_generation(root: Path, epoch: str, generation: int) -> Path:
    return root / f"{epoch}-{generation}"


def builds(generation: Path) -> list[Path]:
    """Oldest first, with any drafts."""
    folders = (path for path in generation.glob("*/") if path.name.isdecimal())
    return sorted(folders, key=lambda path: int(path.name))


def published(generation: Path) -> Path | None:
    return next((build for build in builds(generation)[::-1] if (build / MARK).exists()), None)


def discard_others(root: Path, epoch: str, keep: Collection[int]) -> None:
    kept = {of_generation(root, epoch, generation) for generation in keep}
    for folder in set(root.glob("*-*/")) - kept:
        delete(folder)


def delete(folder: Path) -> None:
    """Two threads may delete one folder together, so it fails only if the folder remains."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder)
