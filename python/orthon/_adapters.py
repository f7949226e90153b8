"""Finds the adapter for an array's framework, without importing a framework that the program has not."""

import sys
from importlib import import_module
from typing import Any, Protocol, cast

from . import _numpy
from ._operations import Shape


class Adapter(Protocol):
    def decompose(self, operation: int, a: Any, upper: bool, route: str | None) -> tuple[Any, Any, Any]:
        """The left factor, the values and the right factor, with None for those left out."""

    def describe(self, a: Any) -> tuple[int, int, Shape]:
        """The type and device that `a` is computed in, as orthon.h numbers them, and its shape."""


_by_type: dict[type, Adapter] = {}


def adapter_for(a: Any) -> Adapter:
    adapter = _by_type.get(type(a))
    if adapter is None:
        torch = sys.modules.get("torch")
        is_tensor = torch is not None and isinstance(a, torch.Tensor)
        adapter = _by_type[type(a)] = cast(Adapter, import_module("orthon._torch") if is_tensor else _numpy)
    return adapter
