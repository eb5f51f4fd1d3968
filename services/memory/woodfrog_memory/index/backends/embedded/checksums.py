"""Checksums of a shard's files. The library has none, and searches damaged files without complaint.

Most of the files are large and sparse, so only the blocks that hold data are read.
"""

import errno
import os
from collections.abc import Iterator
from fnmatch import fnmatch

import xxhash

_BLOCK_BYTES = 1 << 18
# What the library writes once, when it builds a graph: the vectors, their ids, the graph and the
# payload indexes. A name that is missing here costs only time, since other files are checked too.
_FIXED = (
    "matrix.dat",
    "quantized.data",
    "id_tracker.mappings",
    "graph.bin",
    "links*.bin",
    "point_to_values.bin",
    "values_to_points.bin",
)


def files(folder: str) -> list[str]:
    """The paths of all the files below a folder, relative to it."""
    found = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                found += [f"{entry.name}/{name}" for name in files(entry.path)]
            else:
                found.append(entry.name)
    return found


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_fixed(path: str) -> bool:
    """Whether a file never changes in a published build."""
    return any(fnmatch(base_name(path), pattern) for pattern in _FIXED)


def of_bytes(data: bytes) -> int:
    return xxhash.xxh3_64_intdigest(data)


def of_file(path: str) -> int:
    """It does not depend on which zeros are stored as holes, so a copy of the file has the same."""
    total = xxhash.xxh3_64(os.stat(path).st_size.to_bytes(8))  # noqa: PTH116
    for offset, data in blocks(path):
        total.update(offset.to_bytes(8))
        total.update(data)
    return total.intdigest()


def blocks(path: str) -> Iterator[tuple[int, bytes]]:
    """The offset and contents of each block that is not all zeros, less the zeros at its end."""
    descriptor, offset = os.open(path, os.O_RDONLY), 0
    try:
        while True:
            offset = os.lseek(descriptor, offset, os.SEEK_DATA) // _BLOCK_BYTES * _BLOCK_BYTES
            if data := os.pread(descriptor, _BLOCK_BYTES, offset).rstrip(b"\0"):
                yield offset, data
            offset += _BLOCK_BYTES
    except OSError as error:
        if error.errno != errno.ENXIO:  # which means that there is no more data
            raise
    finally:
        os.close(descriptor)
