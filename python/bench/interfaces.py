"""Times each interface beside the same call from C and the framework's own function. Prints TSV, in µs.

usage: interfaces.py BUILD_FOLDER cpu|cuda INTERFACE...
where an INTERFACE is numpy, torch, patch, cupy, jax or jax-queued.

`floor` is the call from C, with an allocated workspace. For JAX, `empty` is an FFI call with the same results
that does nothing, and the overhead is what remains after both. jax-queued waits once for ten calls, so
that dispatch and GPU work overlap; it leaves out the slow cases.
"""

import ctypes
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orthon

OPTIONS: dict[str, dict[str, Any]] = {"eigh": {}, "eigvalsh": {}, "svd": {"full_matrices": False}, "qr": {}}
SHAPES = {
    "cpu": [(1, 3, 3), (1000, 16, 16), (1, 512, 512)],
    "cuda": [(1, 3, 3), (256, 32, 32), (4096, 32, 32), (256, 60, 3), (1, 512, 512)],
}


class Times(NamedTuple):
    ours: float
    theirs: float
    empty: float = 0


def median_us(call: Callable[[], Any], wait: Callable[[], Any] = lambda: None) -> float:
    """Runs for about 30 ms, after a first call that is not counted."""
    call()
    wait()
    times: list[float] = []
    while sum(times) < 0.03 or (len(times) < 3 and sum(times) < 0.2):
        start = time.perf_counter()
        call()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def call_of(module: Any, name: str, a: Any) -> Callable[[], Any]:
    return partial(getattr(module, name), a, **OPTIONS[name])


def time_numpy(name: str, a: Any, device: str) -> Times:
    return Times(median_us(call_of(orthon, name, a)), median_us(call_of(np.linalg, name, a)))


def time_torch(name: str, a: Any, device: str, patched: bool = False) -> Times:
    import torch

    a = torch.from_numpy(a).to(device)
    synchronize = torch.cuda.current_stream().synchronize if device == "cuda" else lambda: None
    timed = partial(median_us, wait=synchronize)
    if patched:
        with orthon.torch.patch():
            ours = timed(call_of(torch.linalg, name, a))
    else:
        ours = timed(call_of(orthon, name, a))
    return Times(ours, timed(call_of(torch.linalg, name, a)))


def time_cupy(name: str, a: Any, device: str) -> Times:
    import cupy

    a = cupy.asarray(a)
    timed = partial(median_us, wait=cupy.cuda.get_current_stream().synchronize)
    return Times(timed(call_of(orthon, name, a)), timed(call_of(cupy.linalg, name, a)))


@cache
def jitted(name: str) -> list[Any]:
    """In the order of Times."""
    import jax

    def results(module: Any, a: Any) -> Any:
        return jax.tree.leaves(call_of(module, name, a)())

    def empty(a: Any) -> Any:
        shapes: list[Any] = jitted(name)[0].eval_shape(a)
        return jax.ffi.ffi_call("empty", shapes)(a)

    return [jax.jit(f) for f in (partial(results, orthon), partial(results, jax.numpy.linalg), empty)]


def time_jax(name: str, a: Any, device: str, calls: int = 1) -> Times:
    import jax

    def run(function: Any) -> None:
        for _ in range(calls):
            results = function(a)
        results[0].block_until_ready()

    a = jax.device_put(a, jax.devices(device)[0])
    return Times(*(median_us(partial(run, function)) / calls for function in jitted(name)))


def register_empty_ffi(build: Path, device: str) -> None:
    import jax

    handler = jax.ffi.pycapsule(ctypes.CDLL(f"{build}/python/libempty_ffi.so").empty_ffi)
    jax.ffi.register_ffi_target("empty", handler, platform="cpu" if device == "cpu" else "CUDA")


INTERFACES: dict[str, Callable[[str, Any, str], Times]] = {
    "numpy": time_numpy,
    "torch": time_torch,
    "patch": partial(time_torch, patched=True),
    "cupy": time_cupy,
    "jax": time_jax,
    "jax-queued": partial(time_jax, calls=10),
}


def from_c_us(build: Path, device: str, labels: list[str]) -> list[float]:
    command = [str(build / "orthon-bench"), "--no-peers", "--allocate", *["--cpu"] * (device == "cpu")]
    table = subprocess.check_output(command, input="\n".join(labels), text=True)
    header, *rows = (line.split("\t") for line in table.splitlines())
    return [1e3 * float(row[header.index("ms")]) for row in rows]


def main(build: Path, device: str, interfaces: list[str]) -> None:
    cases = [(name, s) for s in SHAPES[device] for name in OPTIONS if s[1] == s[2] or "eig" not in name]
    labels = ["\t".join([name, "f32", *map(str, shape)]) for name, shape in cases]
    floors = from_c_us(build, device, labels)
    print("op\ttype\tbatch\trows\tcols\tinterface\tfloor\tempty\torthon\toverhead\tframework\tspeedup")
    if {"jax", "jax-queued"} & set(interfaces):
        register_empty_ffi(build, device)
    for interface in interfaces:
        for (name, shape), label, floor in zip(cases, labels, floors, strict=True):
            if interface == "jax-queued" and floor > 1000:
                continue
            a = np.random.default_rng(0).standard_normal(shape, np.float32)
            ours, theirs, empty = INTERFACES[interface](name, a, device)
            figures = floor, empty, ours, ours - floor - empty, theirs, theirs / ours
            print(label, interface, *(f"{x:.1f}" for x in figures), sep="\t", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[2] not in SHAPES or not set(sys.argv[3:]) <= set(INTERFACES):
        sys.exit(__doc__)
    with orthon.placement("cpu"):
        main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3:])
