import pytest

from deploy.launch import LEVELS, usable_levels

NEWEST = set(LEVELS["x86_64"]["x86-64-v4"])


@pytest.mark.parametrize(
    ("machine", "features", "expected"),
    [
        ("x86_64", NEWEST, ["x86-64-v4", "x86-64-v3", "x86-64-v2"]),
        ("x86_64", NEWEST - {"avx512vpopcntdq"}, ["x86-64-v3", "x86-64-v2"]),
        ("x86_64", NEWEST - {"avx2"}, ["x86-64-v2"]),
        ("x86_64", {"sse2"}, []),
        ("riscv64", NEWEST, []),
    ],
)
def test_a_cpu_gets_only_kernels_that_it_can_run(machine, features, expected):
    assert [level["NUMBA_CPU_NAME"] for level in usable_levels(machine, features)] == expected
