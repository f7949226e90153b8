"""Times each interface beside the same call from C and the framework's own function. Prints TSV, in µs.

usage: interfaces.py BUILD_FOLDER cpu|cuda INTERFACE...
where an INTERFACE is numpy, torch, patch, cupy or jax.

`c` is the C function, called through ctypes on the same matrices and in turn with the interface, into results
that exist already. `overhead` is what the interface adds to that, and `queueing` is the same up to the call's
return, without the wait for the GPU. For JAX, both leave out `xla`, which is what it adds to any FFI call
with such results: on a GPU, to a kernel that idles for as long as ours work. `empty` is the whole time of an
FFI call whose kernel is empty, or on the CPU that does nothing.
"""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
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


class Call(NamedTuple):
    start: Callable[[], Any]
    wait: Callable[[Any], Any] = lambda results: None


class Calls(NamedTuple):
    a: Any
    ours: Call
    theirs: Call
    ffi_call: Callable[..., Call] | None = None


def median_us(*calls: Call, seconds: float = 0.3) -> list[tuple[float, float]]:
    """Until each returns, and until its results are there. They take turns, after a first round."""
    rounds: list[list[tuple[float, float]]] = []
    begun = 0.0
    while len(rounds) < 3 or time.perf_counter() - begun < (seconds if len(rounds) < 1000 else 0.03):
        rounds.append([])
        for call in calls:
            start = time.perf_counter()
            results = call.start()
            returned = time.perf_counter()
            call.wait(results)
            rounds[-1].append((returned - start, time.perf_counter() - start))
            del results
        begun = begun or time.perf_counter()
    return [
        (1e6 * statistics.median(x for x, _ in times), 1e6 * statistics.median(x for _, x in times))
        for times in zip(*rounds[1:], strict=True)
    ]


def call_of(module: Any, name: str, a: Any) -> Callable[[], Any]:
    return partial(getattr(module, name), a, **OPTIONS[name])


def waiting_for(device: str) -> Callable[[Any], Any]:
    """PyTorch, CuPy and the calls from C all use the default stream."""
    if device == "cpu":
        return lambda results: None
    synchronize = ctypes.CDLL("libcuda.so.1").cuStreamSynchronize
    return lambda results: synchronize(None)


def c_call(name: str, calls: Calls, device: str) -> Call:
    """Times on a GPU depend on where arrays lie. So its results are let go, and lie where the next will."""
    from torch.utils.dlpack import from_dlpack

    def view(x: Any) -> Any:
        x = from_dlpack(x)
        x = x if x.ndim == 3 else x[..., None]
        members = (ctypes.c_int64 * 9)(x.data_ptr(), 0, device == "cuda", *x.shape, *x.stride())
        members.owner = x if device == "cpu" else None  # type: ignore[attr-defined]
        return members

    results = calls.ours.start()
    views = [view(x) for x in (results if isinstance(results, tuple | list) else [results])]
    is_eigh = name.startswith("eig")
    function = getattr(ctypes.CDLL(orthon._native.__file__), "orthon_eigh" if is_eigh else f"orthon_{name}")
    start = partial(function, None, view(calls.a), *[0] * is_eigh, *views, None, None)
    assert start() == 0
    return Call(start, waiting_for(device))


def numpy_calls(name: str, a: Any, device: str) -> Calls:
    return Calls(a, Call(call_of(orthon, name, a)), Call(call_of(np.linalg, name, a)))


def torch_calls(name: str, a: Any, device: str, patched: bool = False) -> Calls:
    import torch

    a = torch.from_numpy(a).to(device)
    modules = torch.linalg if patched else orthon, torch.linalg
    ours, theirs = (Call(call_of(module, name, a), waiting_for(device)) for module in modules)
    return Calls(a, ours, theirs)


def cupy_calls(name: str, a: Any, device: str) -> Calls:
    import cupy

    a = cupy.asarray(a)
    ours, theirs = (Call(call_of(module, name, a), waiting_for(device)) for module in (orthon, cupy.linalg))
    return Calls(a, ours, theirs)


def jax_calls(name: str, a: Any, device: str) -> Calls:
    import jax

    def results(module: Any, a: Any) -> Any:
        return jax.tree.leaves(call_of(module, name, a)())

    def compiled(function: Callable[[Any], Any]) -> Call:
        return Call(partial(jax.jit(function), a), lambda x: x[0].block_until_ready())

    def ffi_call(**attributes: Any) -> Call:
        return compiled(partial(jax.ffi.ffi_call("floor", jax.eval_shape(ours, a)), **attributes))

    a = jax.device_put(a, jax.devices(device)[0])
    ours = partial(results, orthon)
    return Calls(a, compiled(ours), compiled(partial(results, jax.numpy.linalg)), ffi_call)


def register_floors(build: Path, device: str) -> Any:
    import jax

    library = ctypes.CDLL(f"{build}/python/libempty_ffi.so")
    handler, platform = (library.empty_ffi, "cpu") if device == "cpu" else (library.idle_ffi, "CUDA")
    jax.ffi.register_ffi_target("floor", jax.ffi.pycapsule(handler), platform=platform)
    return library


def floors_for(ffi_call: Callable[..., Call], c: Call, library: Any, device: str) -> list[Call]:
    """An empty FFI call, one as long as `c`, and the work of that without JAX."""
    if device == "cpu":
        return [ffi_call(), ffi_call(), Call(int)]

    def idle(cycles: int) -> Call:
        return Call(partial(library.launch_idle, None, ctypes.c_int64(cycles)), waiting_for(device))

    wanted, least, long = (median_us(call, seconds=0.005)[0][1] for call in (c, idle(0), idle(10**5)))
    cycles = round(10**5 * (wanted - least) / (long - least))
    return [ffi_call(cycles=np.int64(0)), ffi_call(cycles=np.int64(cycles)), idle(cycles)]


INTERFACES: dict[str, Callable[[str, Any, str], Calls]] = {
    "numpy": numpy_calls,
    "torch": torch_calls,
    "patch": partial(torch_calls, patched=True),
    "cupy": cupy_calls,
    "jax": jax_calls,
}


def measure(interface: str, name: str, shape: tuple[int, ...], device: str, library: Any) -> list[float]:
    a = np.random.default_rng(0).standard_normal(shape, np.float32)
    calls = INTERFACES[interface](name, a, device)
    with orthon.torch.patch() if interface == "patch" else nullcontext():
        from_c = c_call(name, calls, device)
        floors = floors_for(calls.ffi_call, from_c, library, device) if calls.ffi_call else []
        ours, c, *rest = median_us(calls.ours, from_c, *floors[1:])
    through_xla, direct = rest or [(0, 0)] * 2
    empty = median_us(floors[0], from_c, seconds=0.1)[0] if floors else (0, 0)
    xla = [through_xla[i] - direct[i] for i in range(2)]
    queueing, overhead = (ours[i] - c[i] - xla[i] for i in range(2))
    theirs = median_us(calls.theirs, seconds=0.05)[0][1]
    return [c[1], empty[1], xla[1], ours[1], overhead, queueing, theirs, theirs / ours[1]]


def main(build: Path, device: str, interfaces: list[str]) -> None:
    cases = [(name, s) for s in SHAPES[device] for name in OPTIONS if s[1] == s[2] or "eig" not in name]
    print("op\tbatch\trows\tcols\tinterface\tc\tempty\txla\torthon\toverhead\tqueueing\tframework\tspeedup")
    library = register_floors(build, device) if "jax" in interfaces else None
    for interface in interfaces:
        for name, shape in cases:
            figures = measure(interface, name, shape, device, library)
            print(name, *shape, interface, *(f"{x:.1f}" for x in figures), sep="\t", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[2] not in SHAPES or not set(sys.argv[3:]) <= set(INTERFACES):
        sys.exit(__doc__)
    import orthon.torch

    with orthon.placement("cpu"):
        main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3:])
