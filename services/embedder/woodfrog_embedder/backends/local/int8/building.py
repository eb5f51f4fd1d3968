"""Compiles the kernel for every instruction set, when the package is built.

The compiler is Zig's `cc`, which comes as a Python package and builds for any architecture. So
whoever builds the package needs no compiler of their own, and one wheel serves x86 and ARM. This
file runs before anything is installed, and imports only the standard library.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_HERE = Path(__file__).parent
#: Where the embedder looks for the libraries.
BUILT = _HERE / "built"
#: The architecture and the CPU features of each library, fastest first.
TARGETS = {
    "avx512_vnni": ("x86_64", "x86_64_v4+avx512vnni"),
    "avx_vnni": ("x86_64", "x86_64_v3+avxvnni"),
    "avx2": ("x86_64", "x86_64_v3"),
    "neon_dotprod": ("aarch64", "generic+dotprod"),
}
_FLAGS = (
    *("-O2", "-std=gnu11", "-fno-math-errno", "-ffp-contract=fast", "-shared", "-fPIC", "-s"),
    # The kernel uses no C library, and the link fails if the compiler slips in a call to one.
    *("-ffreestanding", "-nostdlib", "-fno-stack-protector", "-Wl,-z,defs"),
)


def file_name(target: str) -> str:
    """It holds a digest of the source, so that a checkout never loads a stale library."""
    source = b"".join((_HERE / name).read_bytes() for name in ("layers.c", "simd.h"))
    return f"{target}-{hashlib.sha256(source).hexdigest()[:12]}.so"


def compile_kernel(architecture: str, cpu: str, library: Path, *flags: str) -> None:
    command = [sys.executable, "-m", "ziglang", "cc", *_FLAGS, *flags, f"-mcpu={cpu}"]
    command += ["-target", f"{architecture}-linux-none", str(_HERE / "layers.c")]
    with tempfile.TemporaryDirectory() as cache:
        caches = {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache}
        subprocess.run([*command, "-o", str(library)], env=os.environ | caches, check=True)


def build_all(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    # Unlinked and not overwritten, as a running embedder may have them mapped.
    for old in folder.glob("*.so"):
        old.unlink()
    for target, (architecture, cpu) in TARGETS.items():
        compile_kernel(architecture, cpu, folder / file_name(target))
