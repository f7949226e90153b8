"""Times calls alone, and beside a process that keeps one of the same cores busy. Prints TSV."""

import subprocess
import sys
import time

import numpy as np
import orthon

CASES = [(100_000, 2), (10, 512)]  # calls, and the side of their matrix


def eigh_ms(calls: int, n: int) -> float:
    a = np.random.default_rng(0).standard_normal((n, n))
    orthon.eigh(a)
    start = time.perf_counter()
    for _ in range(calls):
        orthon.eigh(a)
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    alone = [eigh_ms(*case) for case in CASES]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            beside = [eigh_ms(*case) for case in CASES]
        finally:
            busy.kill()
    print("calls\tn\talone_ms\tbeside_ms")
    for case, *times in zip(CASES, alone, beside, strict=True):
        print(*case, *(f"{ms:.4g}" for ms in times), sep="\t")


if __name__ == "__main__":
    with orthon.placement("cpu"):
        main()
