"""Times the route that each of 200 random problems gets beside the quickest forced one.

usage: routing.py cpu | host | gpu

`cpu` keeps host arrays on the CPU, and `host` lets them use the GPU. Routes that are predicted to take over
eight times as long are not timed. Where the chosen route loses, all are timed twice more, and their
least times count.
"""

import math
import random
import statistics
import sys

import orthon
from orthon import _native
from orthon.__main__ import OPERATIONS, TYPES, plan_for

MOST_ELEMENTS = 1 << 20


def log_uniform(generator: random.Random, low: float, high: float) -> int:
    return round(math.exp(generator.uniform(math.log(low), math.log(high))))


def random_problem(generator: random.Random) -> tuple[str, int, tuple[int, int, int]]:
    name = generator.choice(list(OPERATIONS))
    m = n = log_uniform(generator, 2, 700)
    if not name.startswith("eig") and generator.random() < 0.6:
        m = log_uniform(generator, n, min(100 * n, MOST_ELEMENTS // n))
        m, n = (n, m) if generator.random() < 0.2 else (m, n)
    return name, generator.randrange(4), (log_uniform(generator, 1, max(MOST_ELEMENTS // (m * n), 1)), m, n)


def main(arrays: str) -> None:
    generator = random.Random(1)
    device = int(arrays == "gpu")
    ratios = []
    for _ in range(200):
        name, element_type, shape = random_problem(generator)
        call = OPERATIONS[name], element_type, device, *shape
        plan = plan_for(*call)
        routes = [plan.route] + [
            route for route, seconds in plan.runners_up if 0 < seconds < 8 * plan.seconds
        ]
        if arrays == "host" and plan.seconds > 5e-5:
            routes += [route for route in ("staged", "combined")[: shape[0]] if route not in routes]
        times = {route: _native.time(*call, route) for route in routes}
        for _ in range(2 * (times[plan.route] > 1.1 * min(times.values()))):
            times = {route: min(times[route], _native.time(*call, route)) for route in routes}
        ratios.append(times[plan.route] / min(times.values()))
        if ratios[-1] > 1.2:
            measured = ", ".join(f"{route} {1e3 * seconds:.3g}" for route, seconds in times.items())
            case = f"{name} {TYPES[element_type]} {shape}"
            print(f"{ratios[-1]:.2f}: {case}, predicted {1e3 * plan.seconds:.3g} ms: {measured}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    if sys.argv[1:] not in (["cpu"], ["host"], ["gpu"]):
        sys.exit(__doc__)
    with orthon.placement("cpu" if sys.argv[1] == "cpu" else "table"):
        main(sys.argv[1])
