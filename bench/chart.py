"""Draws a chart of speed-ups from orthon-bench's output.

usage: orthon-bench --no-errors < bench/chart_cases.tsv | chart.py > speedup.svg

Cases whose peer is a loop over single matrices are left out, as their ratios say little.
"""

import csv
import math
import sys
from collections import defaultdict

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 340, 50, 130, 36, 44
SIZES, SPEEDUPS = (2, 16384), (1, 64)
COLORS = {"eigh": "#1f6fb4", "svd": "#d1541a", "qr": "#2a8a4a", "qr_r": "#2a8a4a"}


def share(value: float, ends: tuple[int, int]) -> float:
    return math.log(min(max(value, ends[0]), ends[1]) / ends[0]) / math.log(ends[1] / ends[0])


def x_of(n: float) -> float:
    return round(LEFT + (WIDTH - LEFT - RIGHT) * share(n, SIZES), 1)


def y_of(speedup: float) -> float:
    return round(HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * share(speedup, SPEEDUPS), 1)


def text(x: float, y: float, words: str, anchor: str = "middle", color: str = "#444") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{color}">{words}</text>'


def line(points: list[tuple[float, float]], color: str, is_dashed: bool = False) -> str:
    path = " ".join(f"{x},{y}" for x, y in points)
    dashes = ' stroke-dasharray="5 3"' * is_dashed
    return f'<polyline points="{path}" fill="none" stroke="{color}" stroke-width="1.5"{dashes}/>'


def frame() -> list[str]:
    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    for speedup in (1, 2, 4, 8, 16, 32, 64):
        parts.append(line([(x_of(n), y_of(speedup)) for n in SIZES], "#ddd"))
        parts.append(
            text(LEFT - 8, y_of(speedup) + 4, f"{speedup}&#215;" + "+" * (speedup == SPEEDUPS[1]), "end")
        )
    parts += [text(x_of(n), HEIGHT - BOTTOM + 18, str(n)) for n in (2, 8, 32, 128, 512, 2048, 8192)]
    parts.append(text(x_of(181), HEIGHT - 6, "rows and columns"))
    return [*parts, text(LEFT, 20, "Speed-up over cuSOLVER or cuBLAS, in float32 on an H100", "start")]


def main() -> None:
    curves = defaultdict(list)
    for row in csv.DictReader(sys.stdin, delimiter="\t"):
        if "loop" not in row["peer"]:
            curves[row["op"], row["batch"] != "1"].append(
                (x_of(int(row["cols"])), y_of(float(row["speedup"])))
            )
    parts = frame()
    for number, ((name, is_batch), points) in enumerate(sorted(curves.items())):
        color, x, y = COLORS[name], WIDTH - RIGHT + 10, TOP + 10 + 20 * number
        parts += [line(sorted(points), color, is_batch), line([(x, y), (x + 22, y)], color, is_batch)]
        parts += [f'<circle cx="{at[0]}" cy="{at[1]}" r="2.5" fill="{color}"/>' for at in points]
        parts.append(text(x + 28, y + 4, f"{name}, {'batches' if is_batch else 'one'}", "start", color))
    size = f'width="{WIDTH}" height="{HEIGHT}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">')
    print(*parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
