"""NumPy's own tests of numpy.linalg, with Orthon's functions in the place of its own.

As a plugin of pytest, this module makes the swap. It reaches pinv, cond, norm and matrix_rank too.
"""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import orthon
import pytest

# They need qr's mode "raw", or its deprecated modes.
OTHER_MODES = {"test_mode_raw", "test_qr_empty", "test_qr_mode_full_future_warning"}

# They hold single precision to 1.5e-6 at any magnitude, which NumPy meets by computing in double.
NEED_DOUBLE = {"test_mode_all_but_economic", "test_nonsq_cases", "test_stacked_inputs"}


def in_double(function, a, *arguments, **options):
    """As NumPy treats single precision."""
    if getattr(a, "dtype", None) not in (np.float32, np.complex64):
        return function(a, *arguments, **options)

    def rounded(x):
        return x.astype(np.complex64 if np.iscomplexobj(x) else np.float32)

    result = function(a.astype(np.promote_types(a.dtype, float)), *arguments, **options)
    return type(result)(*map(rounded, result)) if isinstance(result, tuple) else rounded(result)


def pytest_configure():
    for name in "eigh", "eigvalsh", "svd", "svdvals", "qr":
        function = getattr(orthon, name)
        for module in np.linalg, np.linalg._linalg:
            setattr(module, name, partial(in_double, function) if os.environ["IN_DOUBLE"] else function)


@pytest.mark.long
@pytest.mark.parametrize("double", [False, True])
def test_numpys_tests_pass(tmp_path, double):
    here = Path(__file__)
    path = os.pathsep.join([str(here.parent), str(Path(orthon.__file__).parents[1])])
    environment = {**os.environ, "PYTHONPATH": path, "IN_DOUBLE": "yes" if double else ""}
    (tmp_path / "pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-q", "-c", "pytest.ini", "--tb=line", "-p", here.stem]
    command += [
        "-p",
        "no:cacheprovider",
        "--pyargs",
        "numpy.linalg",
        "numpy.matrixlib.tests.test_matrix_linalg",
    ]
    command += ["-k", "not (blas64 or sdot_bug or xerbla)"]  # these are slow, and test NumPy's own BLAS
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout

    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*?(\w+)(?:[\[ ]|$)", output, re.MULTILINE))
    assert failed - (set() if double else NEED_DOUBLE) == OTHER_MODES, output
    assert int(re.search(r"(\d+) passed", output)[1]) > 500
