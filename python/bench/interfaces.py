"""Times each interface beside the same call from C and the framework's own function. Prints TSV, in µs.

usage: interfaces.py BUILD_FOLDER cpu|cuda INTERFACE...
where an INTERFACE is numpy, torch, patch, cupy or jax.

`floor` is the call from C, with an allocated workspace. For JAX, `empty` is an FFI call with the same results
that does nothing, and the overhead is what remains after both.
"""

import ctypes
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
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


def median_us(call: Callable[[], Any], wait: Callable[[Any], Any] = id) -> float:
    """Runs for about 30 ms, after a first call that is not counted."""
    wait(call())
    times: list[float] = []
    while sum(times) < 0.03 or (len(times) < 3 and sum(times) < 0.2):
        start = time.perf_counter()
        wait(call())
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
    timed = partial(median_us, wait=lambda _: synchronize())
    if patched:
        with orthon.torch.patch():
            ours = timed(call_of(torch.linalg, name, a))
    else:
        ours = timed(call_of(orthon, name, a))
    return Times(ours, timed(call_of(torch.linalg, name, a)))


def time_cupy(name: str, a: Any, device: str) -> Times:
    import cupy

    a = cupy.asarray(a)
    stream = cupy.cuda.get_current_stream()
    timed = partial(median_us, wait=lambda _: stream.synchronize())
    return Times(timed(call_of(orthon, name, a)), timed(call_of(cupy.linalg, name, a)))


def time_jax(name: str, a: Any, device: str) -> Times:
    """Each function is under jit."""
    import jax

    def timed(function: Callable[[Any], Any]) -> float:
        compiled = jax.jit(lambda a: jax.tree.leaves(function(a)))
        return median_us(partial(compiled, a), lambda results: results[0].block_until_ready())

    def ours(a: Any) -> Any:
        return call_of(orthon, name, a)()

    a = jax.device_put(a, jax.devices(device)[0])
    empty = jax.ffi.ffi_call("empty", jax.tree.leaves(jax.eval_shape(ours, a)))
    return Times(timed(ours), timed(lambda a: call_of(jax.numpy.linalg, name, a)()), timed(empty))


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
    for interface in interfaces:
        if interface == "jax":
            register_empty_ffi(build, device)
        for (name, shape), label, floor in zip(cases, labels, floors, strict=True):
            a = np.random.default_rng(0).standard_normal(shape, np.float32)
            ours, theirs, empty = INTERFACES[interface](name, a, device)
            figures = floor, empty, ours, ours - floor - empty, theirs, theirs / ours
            print(label, interface, *(f"{x:.1f}" for x in figures), sep="\t", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[2] not in SHAPES or not set(sys.argv[3:]) <= set(INTERFACES):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3:])
