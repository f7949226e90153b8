import os
import subprocess
import sys

import orthon
import pytest
import threadpoolctl

CORES = len(os.sched_getaffinity(0))


def seen():
    (info,) = (i for i in threadpoolctl.threadpool_info() if i["internal_api"] == "orthon")
    return info["version"], info["num_threads"]


@pytest.mark.parametrize("user_api", [None, "blas"])
def test_a_limit_is_seen_and_restored(user_api):
    before = seen()
    with threadpoolctl.threadpool_limits(1, user_api):
        assert seen() == (orthon.__version__, 1)
    assert seen() == before


@pytest.mark.skipif(CORES < 2, reason="there is one core")
def test_a_limit_keeps_the_pool_from_starting():
    code = """
import glob, numpy, orthon, threadpoolctl
for limit in 1, 2:
    with threadpoolctl.threadpool_limits(limit):
        orthon.eigh(numpy.ones((5000, 16, 16)))
    print([open(name).read() for name in glob.glob("/proc/self/task/*/comm")].count("orthon\\n"))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["0", "1"]
