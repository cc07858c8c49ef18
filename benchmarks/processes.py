"""Times the `blockboost` command as a whole process."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import data

# Linux counts a parent's peak memory in its child's, so a small process stands between the two.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(status)
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: float


def blockboost(*arguments):
    command = [
        sys.executable,
        "-c",
        _LAUNCHER,
        sys.executable,
        "-m",
        "blockboost_worker",
        *map(str, arguments),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    seconds, cpu_seconds, peak = map(float, result.stdout.split())
    return Usage(seconds, cpu_seconds, peak * (1 if sys.platform == "darwin" else 1024))


def dedupe(folder, model):
    """The usage of `dedupe --model` on the folder's records, and the pairs that it wrote."""
    with TemporaryDirectory() as scratch:
        model_path, out = Path(scratch, "model"), Path(scratch, "pairs.csv")
        model.save(model_path)
        usage = blockboost("dedupe", folder / "records.csv.gz", "--model", model_path, "--out", out)
        return usage, data.read_pairs(out)
