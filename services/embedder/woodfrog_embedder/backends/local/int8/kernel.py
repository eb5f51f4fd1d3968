"""Compiles layers.c for this CPU, keeps the result beside the model cache, and binds it."""

import ctypes
import hashlib
import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from ctypes import c_double, c_int64, c_void_p
from pathlib import Path

_SOURCE = Path(__file__).with_name("layers.c")
_FLAGS = ("-O2", "-std=gnu11", "-shared", "-fPIC", "-fno-math-errno", "-ffp-contract=fast")
#: Each CPU capability that will do, best first, and what it needs of the compiler.
TARGETS = {
    "avx512_vnni": ("-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512vnni", "-mfma"),
    "avx_vnni": ("-mavx2", "-mavxvnni", "-mfma"),
}
_COMPILE_SECONDS = 300


class UnsupportedError(Exception):
    """This path cannot run this model here. Its message goes into the status."""


class Linear(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("weights", "scale", "sum", "bias")),
        ("inputs", c_int64),
        ("outputs", c_int64),
    )


class Norm(ctypes.Structure):
    _fields_ = (("gain", c_void_p), ("bias", c_void_p), ("epsilon", c_double))


class Layer(ctypes.Structure):
    _fields_ = (
        *((name, Linear) for name in ("qkv", "mix", "up", "down")),
        ("after_attention", Norm),
        ("after_feed_forward", Norm),
        ("heads", c_int64),
    )


def target(capabilities: Mapping[str, object]) -> str:
    for name in TARGETS:
        if capabilities.get(name):
            return name
    raise UnsupportedError("this CPU has no VNNI")


def load(target: str, cache: Path) -> ctypes.CDLL:
    flags = (*_FLAGS, *TARGETS[target])
    digest = hashlib.sha256(_SOURCE.read_bytes() + " ".join(flags).encode()).hexdigest()
    path = cache / f"layers-{digest[:16]}.so"
    try:
        if not path.exists():
            _compile(flags, path)
        library = ctypes.CDLL(str(path))
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnsupportedError(f"its kernel cannot be built or loaded: {error}") from error
    library.panel_width.restype = library.scratch_bytes.restype = c_int64
    library.normalise.restype = library.run_layers.restype = None
    library.scratch_bytes.argtypes = (c_void_p, c_int64)
    library.normalise.argtypes = (c_void_p, c_void_p, c_int64, c_int64)
    library.run_layers.argtypes = (
        c_void_p,
        c_int64,
        c_int64,
        c_void_p,
        c_void_p,
        c_int64,
        c_void_p,
    )
    return library


def _compile(flags: tuple[str, ...], path: Path) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        try:
            done = subprocess.run(
                [*compiler, *flags, _SOURCE, "-o", draft],
                capture_output=True,
                text=True,
                timeout=_COMPILE_SECONDS,
                env=os.environ | {"TMPDIR": folder},
            )
        except FileNotFoundError:
            raise UnsupportedError(f"it needs a C compiler, and {compiler[0]} is missing") from None
        if done.returncode:
            raise UnsupportedError(f"{compiler[0]} failed: {' '.join(done.stderr.split())[:200]}")
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
