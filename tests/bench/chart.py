"""Draws the chart of docs/performance.md from race.py's output:  chart.py LOG... > docs/speedups.svg"""

import math
import re
import statistics
import sys
from pathlib import Path

TICKS = [0.5, 1, 2, 4, 8, 16, 32, 64]
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 110, 70, 44, 40


def read_speedups(log: str) -> tuple[str, list[float]]:
    """The workload's name, and for each query the faster peer's time over the first cluster's."""
    ours = re.search(r"^ms +(.*)", log, re.MULTILINE)[1].split().index("bulkhead")
    lines = re.findall(r"^q\d+ +(.*)", log, re.MULTILINE)
    rows = [[float(cell) for cell in line.split()[: ours + 1]] for line in lines]
    name = re.search(r"^(\w+), bulkhead:", log, re.MULTILINE)[1].replace("_", " ")
    return name, [min(ms for ms in row[:ours] if not math.isnan(ms)) / row[ours] for row in rows]


def x_of(speedup: float) -> int:
    share = math.log(speedup / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + min(max(share, 0), 1) * (WIDTH - LEFT - RIGHT))


def draw_workload(y: int, name: str, speedups: list[float]) -> list[str]:
    mean = statistics.geometric_mean(speedups)
    return [f'<text x="{LEFT - 16}" y="{y + 4}" text-anchor="end">{name}</text>',
            *(f'<circle cx="{x_of(speedup)}" cy="{y + number % 5 * 4 - 8}" r="3"/>'
              for number, speedup in enumerate(speedups)),
            f'<path d="M{x_of(mean)} {y - 14}v28" stroke="#c2410c" stroke-width="3"/>',
            f'<text x="{WIDTH - 12}" y="{y + 4}" text-anchor="end" font-weight="bold">{mean:.1f}x</text>']


def draw(workloads: list[tuple[str, list[float]]]) -> str:
    bottom = TOP + ROW * len(workloads)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 28}" font-family="sans-serif"'
             ' font-size="13"><style>circle{fill:#2563eb;fill-opacity:.55}text{fill:#1f2937}</style>',
             '<rect width="100%" height="100%" fill="#fff"/>',
             f'<text x="{LEFT}" y="24">Speed-up over the faster of DuckDB and ClickHouse: each query, and the'
             " geometric mean</text>"]
    for tick in TICKS:
        parts += [f'<path d="M{x_of(tick)} {TOP}V{bottom}" stroke="{"#1f2937" if tick == 1 else "#e5e7eb"}"/>',
                  f'<text x="{x_of(tick)}" y="{bottom + 18}" text-anchor="middle">{tick}x</text>']
    for number, (name, speedups) in enumerate(workloads):
        parts += draw_workload(TOP + ROW * number + ROW // 2, name, speedups)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(draw([read_speedups(Path(log).read_text()) for log in sys.argv[1:]]))
