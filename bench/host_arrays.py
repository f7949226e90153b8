"""Times NumPy in, NumPy out on a machine with a GPU: by default, on each side alone, on both, and by PyTorch.

usage: host_arrays.py [FACTOR]

With a factor, only the batches are timed, and are so many times as long.
Prints TSV, in ms. PyTorch is timed on the CPU and with a round trip to the GPU. Where it takes one matrix
at a time, or fails on a large batch, it is timed on the start of the batch, and that is scaled.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import orthon
import torch

OPTIONS: dict[str, dict[str, Any]] = {"eigh": {}, "svd": {"full_matrices": False}, "qr": {}}
SHAPES = [
    (65536, 3),
    (16384, 8),
    (4096, 32),
    (256, 32),
    (2048, 64),
    (256, 128),
    (16, 512),
    (1, 1024),
    (1, 2048),
]


def median_ms(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 4 or (len(times) < 10 and sum(times) < 0.04):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def torch_ms(name: str, a: Any, device: str) -> float:
    is_batched = device == "cuda" and name != "qr" and a.shape[1] <= 32
    part = torch.from_numpy(a[: 16384 if is_batched else max(1, min(512, 2**19 // a[0].size))])
    function = partial(getattr(torch.linalg, name), **OPTIONS[name])
    return median_ms(lambda: [x.cpu().numpy() for x in function(part.to(device))]) * len(a) / len(part)


def main(factor: int) -> None:
    print("op\tbatch\tn\troute\tdefault\tcpu\tstaged\tcombined\ttorch_cpu\ttorch_gpu")
    for name, options in OPTIONS.items():
        for count, n in SHAPES:
            if count == 1 and factor > 1:
                continue
            a = np.random.default_rng(0).standard_normal((count, n, n), np.float32).repeat(factor, 0)
            batch = len(a)
            ours = partial(getattr(orthon, name), a, **options)
            times = [median_ms(ours)]
            with orthon.placement("cpu"):
                times.append(median_ms(ours))
            times.append(median_ms(partial(ours, route="staged")))
            times.append(median_ms(partial(ours, route="combined")) if batch > 1 else np.nan)
            times += [torch_ms(name, a, "cpu") if n < 2048 else np.nan, torch_ms(name, a, "cuda")]
            route = orthon.explain(name, a, **options).route
            print(name, batch, n, route, *(f"{x:.3g}" for x in times), sep="\t", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
