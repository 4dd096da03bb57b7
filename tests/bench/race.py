"""Loads a workload into Bulkhead and its peers, checks every answer against DuckDB's, and times them in turn.

Run it after `make`, as:  tests/bench/run tpch 10
"""

import argparse
import contextlib
import math
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import duckdb

from engines import Bulkhead, ClickHouse, DuckDB, Engine
from harness.cluster import Cluster
from workloads import WORKLOADS, Query, Workload


def same_cell(expected: object, actual: object) -> bool:
    """Numbers are exact, except where DuckDB answers in floating point and MySQL in a rounded decimal."""
    if expected is None or actual is None:
        return expected is actual
    text = actual.decode() if isinstance(actual, bytes) else str(actual)
    try:
        if isinstance(expected, float):
            return math.isclose(expected, float(text), rel_tol=1e-4, abs_tol=1e-4)
        if isinstance(expected, bool):
            return text == str(int(expected))
        return str(expected) == text or (not isinstance(expected, str) and expected == type(expected)(text))
    except (ArithmeticError, TypeError, ValueError):
        return False


def difference(expected: list[tuple], actual: list[tuple]) -> str | None:
    if len(expected) != len(actual):
        return f"{len(actual)} rows, expected {len(expected)}"
    for number, (want, got) in enumerate(zip(expected, actual, strict=True), 1):
        if len(want) != len(got) or not all(map(same_cell, want, got)):
            return f"row {number} is {got}, expected {want}"
    return None


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def read_through(path: Path) -> None:
    """Or the first engine would find the file in the page cache, and the last, a minute later, might not."""
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass


def load(engines: list[Engine], workload: Workload, scratch: Path) -> dict[str, float]:
    seconds = dict.fromkeys((engine.name for engine in engines), 0.0)
    for table in workload.tables:
        text = scratch / "table.tsv"
        layout = "DELIM '\t', QUOTE '', NULLSTR '\\N', HEADER false"
        duckdb.sql(f"COPY (FROM '{table.parquet}') TO '{text}' ({layout})")
        for engine in engines:
            read_through(text)
            seconds[engine.name] += timed(engine.load, table, text)
            if isinstance(engine, ClickHouse):
                engine.settle(table)  # or its background merges would slow the others
        text.unlink()
    return seconds


def race_query(engines: list[Engine], query: Query, runs: int) -> tuple[dict[str, float], dict[str, str]]:
    """Returns the median seconds of each engine that answered rightly, and the others' faults."""
    def ask(engine: Engine) -> list[tuple]:
        return engine.query(query.spelt_for(engine.name))

    expected, faults = ask(engines[0]), {}
    for engine in engines[1:]:
        try:
            fault = difference(expected, ask(engine))
        except Exception as error:  # any refusal is that engine's result
            fault = str(error)
        if fault:
            faults[engine.name] = fault
    right = [engine for engine in engines if engine.name not in faults]
    rounds = [[timed(ask, engine) for engine in right] for _ in range(runs)]
    return {engine.name: statistics.median(times[at] for times in rounds) for at, engine in enumerate(right)}, faults


@contextlib.contextmanager
def memory_report(name: str, cluster: Cluster) -> Iterator[None]:
    """The kernel keeps no peak that leaves mapped files out, so this samples."""
    peak, over = 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while not over.wait(0.01):
            peak = max(peak, *(node.anonymous_bytes() for node in cluster.backends))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        over.set()
        sampler.join()
    print(f"{name}: peak anonymous memory of a backend: {peak >> 20} MiB")


def start_bulkhead(stack: contextlib.ExitStack, name: str, layout: str) -> Bulkhead:
    """`layout` is a number of backends, then their options."""
    backends, *options = layout.split()
    cluster = stack.enter_context(Cluster(int(backends), *options))
    if "--memory-limit" in options:
        stack.enter_context(memory_report(name, cluster))
    return Bulkhead(cluster, name)


def summarise(workload: Workload, name: str, peers: list[Engine], results: list[dict[str, float]]) -> int:
    """Prints one cluster's speed-up over each query's faster peer, and returns its wrong answers."""
    right = [seconds for seconds in results if name in seconds]
    speedups = [min(seconds.get(peer.name, math.inf) for peer in peers) / seconds[name] for seconds in right]
    print(f"{workload.name}, {name}: {len(right)} of {len(results)} right;"
          f" {statistics.geometric_mean(speedups or [math.nan]):.2f}x the faster peer,"
          f" worst query {min(speedups, default=0):.2f}x; {sum(seconds[name] for seconds in right):.2f} s in all")
    return len(results) - len(right)


def race(workload: Workload, layouts: Sequence[str], *, runs: int, clickhouse: bool) -> int:
    """Races a Bulkhead cluster of each layout against the peers, and returns the number of wrong answers."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        peers: list[Engine] = [DuckDB(scratch)]
        if clickhouse:
            peers.append(ClickHouse(scratch))
            stack.enter_context(peers[-1].process)
        ours = [start_bulkhead(stack, f"bulkhead{number if number > 1 else ''}", layout)
                for number, layout in enumerate(layouts, 1)]
        engines = peers + ours
        loads = load(engines, workload, scratch)
        for engine in engines:
            print(f"{engine.name}: loaded in {loads[engine.name]:.1f} s, {engine.disk_bytes() / 1e6:.0f} MB")
        for engine in ours if workload.name.startswith("tpcds") else []:
            engine.query("SET sql_mode = 'ANSI_QUOTES'")
        print("ms    " + "".join(f"{engine.name:>12}" for engine in engines))
        results = []
        for name, query in workload.queries.items():
            seconds, faults = race_query(engines, query, runs)
            cells = "".join(f"{seconds.get(engine.name, math.nan) * 1e3:12.1f}" for engine in engines)
            print(f"{name:6}{cells}", *(f"[{who}: {why[:160]!r}]" for who, why in faults.items()), flush=True)
            results.append(seconds)
        means = (statistics.geometric_mean([s[e.name] for s in results if e.name in s] or [math.nan]) for e in engines)
        print("geomean" + "".join(f"{mean * 1e3:12.1f}" for mean in means)[1:])
        return sum(summarise(workload, engine.name, peers, results) for engine in ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("scale", type=float, help="TPC scale factor, or millions of rows")
    parser.add_argument("--backends", action="append", metavar="'N [OPTION]...'",
                        help="a cluster's size and its backends' options, such as '2 --threads 1' (default 1);"
                             " repeat it to race several clusters; 0 times the peers alone")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", help="query names, such as q1,q6")
    parser.add_argument("--no-clickhouse", action="store_true")
    options = parser.parse_args()
    workload = WORKLOADS[options.workload](options.workload, options.scale)
    if options.only:
        workload.queries = {name: workload.queries[name] for name in options.only.split(",")}
    layouts = [layout for layout in options.backends or ["1"] if layout != "0"]
    sys.exit(race(workload, layouts, runs=options.runs, clickhouse=not options.no_clickhouse) > 0)


if __name__ == "__main__":
    main()
