import re
import subprocess
import sys
from pathlib import Path

import pytest


def numbers_printed_by(name, *arguments):
    path = Path(__file__).parents[2] / "examples" / name
    output = subprocess.check_output([sys.executable, path, *arguments], text=True)
    return [float(x) for x in re.findall(r"\d[\d.e+-]*|nan", output)]


def test_rigid_alignment():
    rotation_error, point_error = numbers_printed_by("rigid_alignment.py")
    assert rotation_error < 1e-13
    assert point_error < 1e-13


def test_mps_truncation():
    bond, discarded, distance = numbers_printed_by("mps_truncation.py")
    assert bond == 8
    assert 0 < discarded < 0.1
    assert distance == pytest.approx(discarded, abs=1e-9)


def test_shampoo():
    pytest.importorskip("torch")
    first, last, _, patched_first, patched_last, _ = numbers_printed_by("shampoo.py", "64", "16")
    assert last < first / 100
    assert (patched_first, patched_last) == pytest.approx((first, last), rel=1e-2)


@pytest.mark.long
def test_dask_batches():
    pytest.importorskip("distributed")
    (distance,) = numbers_printed_by("dask_batches.py")
    assert distance < 1e-12
