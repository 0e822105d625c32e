"""A test with a `build` parameter runs on a sample of targets, or with `--every-build` on all at -O0 and -O2."""

from itertools import product

from harness.amdgcn.target import TARGETS

# gfx950 synchronises and calls as gfx942 does.
_SAMPLE = [
    ("gfx90a", 0),
    ("gfx90a", 2),
    ("gfx942", 2),
    ("gfx1100", 0),
    ("gfx1100-wave64", 2),
    ("gfx1201", 2),
    ("gfx1201-wave64", 0),
]


def pytest_generate_tests(metafunc):
    if "build" in metafunc.fixturenames:
        builds = product(TARGETS, (0, 2)) if metafunc.config.getoption("every_build") else _SAMPLE
        by_id = {f"{target}-O{opt}": {"target": target, "opt": opt} for target, opt in builds}
        metafunc.parametrize("build", by_id.values(), ids=by_id)
