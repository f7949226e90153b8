"""Where host arrays may be solved."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from . import _native

# As orthon.h numbers them.
_NUMBERS = {"table": 1, "cpu": 2, "dynamic": 3}

# The contexts that are open, after what held before them. Threads may leave theirs in any order.
_open: dict[object, int] = {}
_lock = threading.Lock()


@contextmanager
def placement(where: Literal["table", "cpu", "dynamic"]) -> Iterator[None]:
    """Within this context, says where host arrays may be solved. It holds for all threads of the process.

    "table", the default, goes by the tuning tables. "cpu" keeps them off the GPUs. "dynamic" is as "table",
    but the CPU and the GPUs that share a batch take matrices until none is left, so bits may not repeat.
    """
    if where not in _NUMBERS:
        raise ValueError(f"placement must be one of {', '.join(_NUMBERS)}, not {where!r}")
    key = object()
    with _lock:
        _open.setdefault(None, _native.set_placement(_NUMBERS[where]))
        _open[key] = _NUMBERS[where]
    try:
        yield
    finally:
        with _lock:
            del _open[key]
            _native.set_placement(next(reversed(_open.values())))
            if len(_open) == 1:
                _open.clear()
