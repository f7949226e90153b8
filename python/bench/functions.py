"""Times the functions from Cholesky on: on a GPU beside PyTorch, and on the CPU beside NumPy.

    python python/bench/functions.py cuda|cpu float32|float64 BATCHxN... [FUNCTION...]

Prints the median wall time in µs of each call with its synchronization, as Orthon's/the peer's. On a GPU both
get the forms that do not wait. Where the peer has no such function, it gets the usual formula.
top_eigh and top_svd find up to 64 vectors, and have Orthon's values alone as their peer.
"""

import sys
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import orthon

Call = Callable[[], Any]


def microseconds(call: Call, wait: Call, seconds: float = 0.01) -> float:
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < seconds and len(times) < 500):
        start = perf_counter()
        call()
        wait()
        times.append(perf_counter() - start)
    return 1e6 * median(times[1:])


def in_three_digits(time: float) -> str:
    return f"{time:.1f}" if time < 100 else f"{time:.0f}"


def contenders(xp: Any, a: Any, tall: Any) -> dict[str, tuple[Call, Call | None]]:
    """Each system has one right-hand side. lstsq has twice as many rows as columns."""
    la, n, is_torch = xp.linalg, a.shape[-1], xp is not np
    b, tall_b = a[..., :1] + 1, tall[..., :1] ** 2
    definite = a @ a.mT / n + xp.eye(n, dtype=a.dtype, device=a.device)
    symmetric, top = a + a.mT, (n - min(64, n // 2), n - 1)
    lower, (lu, pivots, _) = orthon.cholesky_ex(definite).L, orthon.lu_factor_ex(a)

    def inverse_root() -> Any:
        w, v = la.eigh(definite)
        return v * w[..., None, :] ** -0.25 @ v.mT

    def polar() -> Any:
        u, s, vh = la.svd(a)
        return u @ vh, vh.mT * s[..., None, :] @ vh

    def pencil() -> Any:
        factor = la.cholesky_ex(definite).L
        half = la.solve_triangular(factor, symmetric, upper=False)
        w, v = la.eigh(la.solve_triangular(factor, half.mT, upper=False))
        return w, la.solve_triangular(factor.mT, v, upper=True)

    def pair(name: str, *arguments: Any, **options: Any) -> tuple[Call, Call | None]:
        name = name if is_torch else name.removesuffix("_ex")
        ours, theirs = getattr(orthon, name), getattr(la, name, getattr(xp, name, None))
        return lambda: ours(*arguments, **options), theirs and (lambda: theirs(*arguments, **options))

    return {
        "cholesky": pair("cholesky_ex", definite),
        "lu_factor": pair("lu_factor_ex", a),
        "cholesky_solve": pair("cholesky_solve", b, lower),
        "lu_solve": pair("lu_solve", lu, pivots, b),
        "solve_triangular": pair("solve_triangular", lower, b, upper=False),
        "solve": pair("solve_ex", a, b),
        "inv": pair("inv_ex", a),
        "slogdet": pair("slogdet", a),
        "hermitian_power": (lambda: orthon.hermitian_power(definite, -0.25), inverse_root),
        "polar": (lambda: orthon.polar(a), polar),
        "pinv": pair("pinv", a),
        "matrix_rank": pair("matrix_rank", a),
        "lstsq": pair("lstsq", tall, tall_b)
        if is_torch or a.ndim == 2
        else (lambda: orthon.lstsq(tall, tall_b), None),
        "lstsq_solution": (
            lambda: orthon.lstsq(tall, tall_b, singular_values=False),
            (lambda: la.lstsq(tall, tall_b)) if is_torch else None,
        ),
        "top_eigh": (lambda: orthon.eigh(symmetric, subset_by_index=top), lambda: orthon.eigvalsh(symmetric)),
        "top_svd": (lambda: orthon.svd(a, k=n - top[0]), lambda: orthon.svdvals(a)),
        "generalized_eigh": (lambda: orthon.eigh(symmetric, b=definite), pencil if is_torch else None),
    }


def time_shape(device: str, dtype: str, shape: str, names: list[str]) -> str:
    batch, n = map(int, shape.split("x"))
    sizes = (2 * n, n) if batch == 1 else (batch, 2 * n, n)
    xp: Any = np
    wait: Call = int
    if device == "cpu":
        tall: Any = np.random.default_rng(0).standard_normal(sizes).astype(dtype)
    else:
        import torch

        xp, wait = torch, torch.cuda.synchronize
        tall = torch.randn(sizes, dtype=getattr(torch, dtype), device=device)
    calls = contenders(xp, tall[..., :n, :] + 0, tall)
    cells = (
        "/".join(in_three_digits(microseconds(call, wait)) for call in calls[name] if call)
        for name in names or calls
    )
    return f"{dtype} {shape}: " + ", ".join(
        f"{name} {cell}" for name, cell in zip(names or calls, cells, strict=True)
    )


if __name__ == "__main__":
    words = sys.argv[3:]
    for word in words:
        if word[0].isdigit():
            print(
                time_shape(sys.argv[1], sys.argv[2], word, [w for w in words if not w[0].isdigit()]),
                flush=True,
            )
