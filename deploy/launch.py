#!/opt/blockboost/bin/python
"""The image's `blockboost`: picks the best precompiled kernels that this CPU can run, then runs the command.

numba compiles for the very CPU that it runs on, and its cache serves no other. So the image's build compiles
for a few general levels instead. On a CPU below them all, numba compiles at start as usual.
"""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from llvmlite.binding import get_host_cpu_features

KERNELS = Path(__file__).resolve().parent / "kernels"

_V2 = ("cx16", "sahf", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2")
_V3 = (*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vpopcntdq")
# For each architecture, LLVM's CPU names with the features that the code may use, best first.
LEVELS = {"x86_64": {"x86-64-v4": _V4, "x86-64-v3": _V3, "x86-64-v2": _V2}, "aarch64": {"generic": ("neon",)}}


def usable_levels(machine: str, features: Collection[str]) -> list[dict[str, str]]:
    """numba's variables for each level that such a CPU can run, best first."""
    return [
        {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in needed)}
        for name, needed in LEVELS.get(machine, {}).items()
        if all(feature in features for feature in needed)
    ]


def host_levels() -> list[dict[str, str]]:
    return usable_levels(platform.machine(), [name for name, has in get_host_cpu_features().items() if has])


def compile_kernels() -> None:
    """A kernel is compiled by running it, so the builder's CPU limits the levels."""
    for level in host_levels():
        environment = os.environ | level | {"NUMBA_CACHE_DIR": str(KERNELS / level["NUMBA_CPU_NAME"])}
        with TemporaryDirectory() as scratch:
            subprocess.run([sys.executable, __file__, "--exercise"], env=environment, cwd=scratch, check=True)
    # numba's files are private to their writer, and the image runs as another user.
    for path in KERNELS.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)


def exercise() -> None:
    """Runs what a worker, a retraining job and a resolver run."""
    import numpy as np

    from blockboost import Index, Records, Resolver, train
    from blockboost_worker import cli
    from blockboost_worker.demo import contacts

    cli.main(["demo", "--count", "2000"])
    records = Records.from_table(contacts.generate(30_000)[0])
    model = train(records, expect=10_000_000)
    restored = Index(model)
    restored.load(records.identities(), model.encode(records), np.arange(len(records))[::-1].copy())
    restored.settle()
    resolver = Resolver(model)
    resolver.add(records)
    resolver.delete(["0"])


def launch() -> int:
    # numba reads no cache that it cannot write to, and the image may be read-only.
    with TemporaryDirectory(prefix="kernels-") as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        compiled = [level for level in host_levels() if (KERNELS / level["NUMBA_CPU_NAME"]).is_dir()]
        if compiled and "NUMBA_CPU_NAME" not in os.environ:
            os.environ.update(compiled[0])
            shutil.copytree(KERNELS / compiled[0]["NUMBA_CPU_NAME"], cache, dirs_exist_ok=True)
        from blockboost_worker.cli import main

        return main()


if __name__ == "__main__":
    if sys.argv[1:] == ["--compile-kernels"]:
        compile_kernels()
    elif sys.argv[1:] == ["--exercise"]:
        exercise()
    else:
        sys.exit(launch())
