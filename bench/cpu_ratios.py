"""Times calls on host arrays beside NumPy's and PyTorch's, on the cores that the process may use. Prints TSV.

usage: cpu_ratios.py [numpy] [torch] [loop] < CASES
CASES has OP TYPE BATCH ROWS COLUMNS on each line, as for orthon-bench. The peer `loop` is the route `lapack`:
OpenBLAS, with a batch spread over the cores. The operation `matmul` times PyTorch's product, as a peak.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import orthon
import torch

TYPES = {"f32": torch.float32, "f64": torch.float64, "c64": torch.complex64, "c128": torch.complex128}

# For each name of a case, the function and its options.
OPERATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "eigh": ("eigh", {}),
    "eigvalsh": ("eigvalsh", {}),
    "svd": ("svd", {"full_matrices": False}),
    "svdvals": ("svdvals", {}),
    "qr": ("qr", {}),
    "matmul": ("matmul", {}),
    "qr_r": ("qr", {"mode": "r"}),
}
LIBRARIES: dict[str, Any] = {"orthon": orthon, "numpy": np.linalg, "torch": torch.linalg, "loop": orthon}
BUDGET = 0.01  # seconds for a case. A call of over eight times that is timed once.


def median_ms(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < 8 * BUDGET and (len(times) < 4 or sum(times) < BUDGET):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:] or times)


def call_of(library: str, operation: str, a: torch.Tensor) -> Callable[[], Any]:
    if operation == "matmul":
        return lambda: a @ a
    name, options = OPERATIONS[operation]
    if library == "loop":
        options = {**options, "route": "lapack"}
    function = getattr(LIBRARIES[library], name)
    given = a if library == "torch" else a.numpy()
    return lambda: function(given, **options)


def main() -> None:
    """Each library goes through all cases in turn, as its threads spin for a while after a call."""
    peers = sys.argv[1:] or ["torch", "numpy", "loop"]
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    cases = [line.split()[:5] for line in sys.stdin if line.split() and line.split()[0] in OPERATIONS]
    shapes = {tuple(case[1:]) for case in cases}
    inputs = {s: torch.randn(*map(int, s[1:]), dtype=TYPES[s[0]]).squeeze(0) for s in shapes}
    print("op\ttype\tbatch\trows\tcols\tlibrary\tms\tspeedup")
    ours: dict[tuple[str, ...], float] = {}
    for library in ["orthon", *peers]:
        time.sleep(0.3)
        own = [case for case in cases if case[0] != "matmul" or library == "torch"]
        for operation, kind in {(case[0], case[1]) for case in own}:  # loads the library's code
            call_of(library, operation, torch.randn(100, 100, dtype=TYPES[kind]))()
        for case in own:
            ms = median_ms(call_of(library, case[0], inputs[tuple(case[1:])]))
            speedup = ms / ours.setdefault(tuple(case), ms)
            print(*case, library, f"{ms:.4g}", f"{speedup:.2f}", sep="\t", flush=True)


if __name__ == "__main__":
    with orthon.placement("cpu"):
        main()
