"""Shows how Orthon chooses routes on this machine, tunes that, or times them."""

import argparse
import sys
from functools import partial

from . import _native
from ._operations import EIGH, EIGVALSH, QR_R, QR_REDUCED, SVD_THIN, SVDVALS
from ._routes import Explanation

OPERATIONS = {
    "eigh": EIGH,
    "eigvalsh": EIGVALSH,
    "svd": SVD_THIN,
    "svdvals": SVDVALS,
    "qr": QR_REDUCED,
    "qr_r": QR_R,
}
TYPES = ["float32", "float64", "complex64", "complex128"]
HOST = 0


def device_name(device: int) -> str:
    return "CPU" if device == HOST else f"GPU {device - 1}"


def plan_for(
    operation: int, element_type: int, device: int, batch: int, m: int, n: int, route: str | None = None
) -> Explanation:
    return Explanation(*_native.explain(operation, element_type, device, batch, m, n, route, False, 1))


def info(_: argparse.Namespace) -> None:
    threads, gpus = _native.resources()
    print(f"Orthon {_native.VERSION}, with {threads} CPU threads and {gpus} GPUs")
    for device in range(1 + gpus):
        print(f"Table for {device_name(device)}: {plan_for(EIGH, 0, device, 1, 2, 2, 'jacobi').origin}")


def show_progress(name: str, shown: set[int], done: int, total: int) -> None:
    tenths = 10 * done // total
    if tenths not in shown:
        shown.add(tenths)
        print(f"Tuning {name}: {10 * tenths}%", file=sys.stderr, flush=True)


def tune(options: argparse.Namespace) -> None:
    gpus = 0 if options.cpu else max(_native.resources()[1], options.gpu)
    for device in range(options.gpu, 1 + gpus):
        print(_native.tune(device, options.thorough, partial(show_progress, device_name(device), set())))


def bench(options: argparse.Namespace) -> None:
    call = OPERATIONS[options.op], TYPES.index(options.type), int(options.gpu)
    shape = options.batch, options.rows, options.columns
    plan = plan_for(*call, *shape)
    print("route\tpredicted_ms\tmeasured_ms")
    for route, seconds in [(plan.route, plan.seconds), *plan.runners_up]:
        predicted = f"{1e3 * seconds:.3g}" if seconds else ""
        print(route, predicted, f"{1e3 * _native.time(*call, *shape, route):.3g}", sep="\t", flush=True)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("python -m orthon", description=__doc__)
    commands = top.add_subparsers(required=True)
    commands.add_parser("info", help="the devices, and the table that serves each").set_defaults(run=info)

    tuning = commands.add_parser("tune", help="measure this machine's tables; it should be idle")
    tuning.set_defaults(run=tune)
    only = tuning.add_mutually_exclusive_group()
    only.add_argument("--cpu", action="store_true", help="only the CPU")
    only.add_argument("--gpu", action="store_true", help="only the GPUs")
    tuning.add_argument("--thorough", action="store_true", help="larger problems and more runs")

    timing = commands.add_parser("bench", help="time the routes for one shape, the chosen one first")
    timing.set_defaults(run=bench)
    timing.add_argument("op", choices=OPERATIONS)
    timing.add_argument("type", choices=TYPES)
    for size in ("batch", "rows", "columns"):
        timing.add_argument(size, type=int)
    timing.add_argument("--gpu", action="store_true", help="arrays on the first GPU")
    return top


def main() -> None:
    options = parser().parse_args()
    try:
        options.run(options)
    except (ValueError, RuntimeError, OSError, MemoryError, OverflowError) as error:
        sys.exit(f"orthon: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
