"""Times calls from Python beside the same calls from C and the framework's own function. Prints TSV.

usage: python_overhead.py PATH_TO_ORTHON_BENCH
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orthon
import torch

# The benchmark's name for a case, the function's name, and its options.
OPERATIONS: list[tuple[str, str, dict[str, Any]]] = [
    ("eigh", "eigh", {}),
    ("eigvalsh", "eigvalsh", {}),
    ("svd", "svd", {"full_matrices": False}),
    ("svdvals", "svdvals", {}),
    ("qr", "qr", {}),
]
SHAPES = {"cpu": [(1, 3, 3), (1000, 16, 16)], "cuda": [(1, 3, 3), (256, 32, 32), (1000, 60, 3)]}


def median_us(call: Callable[[], Any], wait: Callable[[], None]) -> float:
    times: list[float] = []
    while len(times) < 4 or (len(times) < 1000 and sum(times[1:]) < 0.05):
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[1:])


def from_c_us(bench: str, device: str, cases: list[str]) -> list[float]:
    command = [bench, "--no-peers", "--allocate", *(["--cpu"] if device == "cpu" else [])]
    table = subprocess.run(command, input="\n".join(cases), capture_output=True, text=True, check=True).stdout
    header, *rows = (line.split("\t") for line in table.splitlines())
    return [1e3 * float(row[header.index("ms")]) for row in rows]


def time_device(bench: str, device: str) -> None:
    cases = [(o, s) for o in OPERATIONS for s in SHAPES[device] if s[1] == s[2] or not o[0].startswith("eig")]
    labels = ["\t".join([o[0], "f32", *map(str, s)]) for o, s in cases]
    wait = torch.cuda.current_stream().synchronize if device == "cuda" else lambda: None
    for ((_, name, options), shape), label, in_c in zip(
        cases, labels, from_c_us(bench, device, labels), strict=True
    ):
        tensor = torch.randn(shape, device=device)
        inputs: list[tuple[str, Any, Any]] = [(f"torch {device}", tensor, torch.linalg)]
        if device == "cpu":
            inputs.append(("numpy", tensor.numpy(), np.linalg))
        for interface, a, peer in inputs:
            ours = median_us(partial(getattr(orthon, name), a, **options), wait)
            theirs = median_us(partial(getattr(peer, name), a, **options), wait)
            print(
                f"{label}\t{interface}\t{in_c:.1f}\t{ours:.1f}\t{ours - in_c:.1f}\t{theirs:.1f}", flush=True
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("op\ttype\tbatch\trows\tcols\tinterface\tc_us\tpython_us\toverhead_us\tframework_us")
    time_device(sys.argv[1], "cpu")
    if torch.cuda.is_available():
        time_device(sys.argv[1], "cuda")
