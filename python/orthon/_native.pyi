from collections.abc import Callable
from typing import Any

from ._functions import Options
from ._operations import Results
from ._plans import Framework

VERSION: str

def decompose(
    a: Any,
    plans: Results,
    framework: Framework,
    operation: int,
    upper: bool,
    route: str | None,
    stream: int,
    /,
) -> Results | None: ...
def compute(
    operation: int,
    inputs: list[Any],
    plans: Results,
    options: Options,
    route: str | None,
    framework: Framework,
    stream: int,
    /,
) -> Results | int: ...
def explain(
    operation: int,
    element_type: int,
    device: int,
    batch: int,
    rows: int,
    columns: int,
    route: str | None,
    relative: bool,
    right_hand_sides: int,
    /,
) -> tuple[str, str, int, bool, float, list[tuple[str, float]], str]: ...
def route_name(operation: int, index: int, /) -> str | None: ...
def xla_handlers() -> dict[str, Any]: ...
def tune(device: int, thorough: bool, progress: Callable[[int, int], None], /) -> str: ...
def time(
    operation: int, element_type: int, device: int, batch: int, rows: int, columns: int, route: str | None, /
) -> float: ...
def set_placement(placement: int, /) -> int: ...
def resources() -> tuple[int, int]: ...
