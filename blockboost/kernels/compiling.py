"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

# numba notices a change only in a kernel's own file, but these folders' steps are compiled into others.
_INLINED = sorted(
    path for folder in ("kernels", "hashing") for path in (Path(__file__).parents[1] / folder).glob("*.py")
)
_REVISION = zlib.crc32(b"".join(map(Path.read_bytes, _INLINED)))


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    function.__qualname__ += f"_{_REVISION:08x}"
    # Kernels allocate nothing, so they can do without reference counts, which are atomic and slow.
    return numba.njit(function, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)


def kernel(function: Callable[..., Any]) -> Any:
    """A function over arrays that Python calls: compiled once, cached on disk, and run without the GIL."""
    return _compile(function, cache=True)


def step(function: Callable[..., Any]) -> Any:
    """A part of a kernel, which only kernels call."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)
