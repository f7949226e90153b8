from collections.abc import Callable
from typing import Any

VERSION: str

def decompose(
    a: Any,
    left: Any,
    values: Any,
    right: Any,
    operation: int,
    upper: bool,
    route: str | None,
    stream: int,
    allocate: Callable[[int, int], tuple[int, Any]] | None,
    /,
) -> bool: ...
def explain(
    operation: int, element_type: int, device: int, batch: int, rows: int, columns: int, route: str | None, /
) -> tuple[str, str, int, bool]: ...
def route_name(operation: int, index: int, /) -> str | None: ...
def xla_handlers() -> dict[str, Any]: ...
