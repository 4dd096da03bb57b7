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
from workloads import WORKLOADS, Workload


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


def load(engines: list[Engine], workload: Workload, scratch: Path) -> dict[str, float]:
    seconds = dict.fromkeys((engine.name for engine in engines), 0.0)
    for table in workload.tables:
        text = scratch / "table.tsv"
        layout = "DELIM '\t', QUOTE '', NULLSTR '\\N', HEADER false"
        duckdb.sql(f"COPY (FROM '{table.parquet}') TO '{text}' ({layout})")
        for engine in engines:
            seconds[engine.name] += timed(engine.load, table, text)
            if isinstance(engine, ClickHouse):
                engine.settle(table)  # or its background merges would slow the others
        text.unlink()
    return seconds


def race_query(engines: list[Engine], sql: str, runs: int) -> tuple[dict[str, float], dict[str, str]]:
    """Returns the median seconds of each engine that answered rightly, and the others' faults."""
    expected, faults = engines[0].query(sql), {}
    for engine in engines[1:]:
        try:
            fault = difference(expected, engine.query(sql))
        except Exception as error:  # any refusal is that engine's result
            fault = str(error)
        if fault:
            faults[engine.name] = fault
    right = [engine for engine in engines if engine.name not in faults]
    rounds = [[timed(engine.query, sql) for engine in right] for _ in range(runs)]
    return {engine.name: statistics.median(times[at] for times in rounds) for at, engine in enumerate(right)}, faults


@contextlib.contextmanager
def memory_report(cluster: Cluster) -> Iterator[None]:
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
    print(f"peak anonymous memory of a backend: {peak >> 20} MiB")


def race(workload: Workload, *, backends: int = 1, runs: int = 3, clickhouse: bool = True,
         backend_options: Sequence[str] = ()) -> tuple[int, float]:
    """Returns Bulkhead's wrong answers, and its geometric-mean speed-up over each query's faster peer."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines: list[Engine] = [DuckDB(scratch)]
        if clickhouse:
            engines.append(ClickHouse(scratch))
            stack.enter_context(engines[-1].process)
        if backends:
            cluster = stack.enter_context(Cluster(backends, *backend_options))
            if "--memory-limit" in backend_options:
                stack.enter_context(memory_report(cluster))
            engines.append(Bulkhead(cluster))
        loads = load(engines, workload, scratch)
        for engine in engines:
            print(f"{engine.name}: loaded in {loads[engine.name]:.1f} s, {engine.disk_bytes() / 1e6:.0f} MB")
        if backends and workload.name.startswith("tpcds"):
            engines[-1].query("SET sql_mode = 'ANSI_QUOTES'")
        print("ms    " + "".join(f"{engine.name:>12}" for engine in engines))
        wrong, speedups, every = 0, [], []
        for name, sql in workload.queries.items():
            seconds, faults = race_query(engines, sql, runs)
            cells = "".join(f"{seconds.get(engine.name, math.nan) * 1e3:12.1f}" for engine in engines)
            print(f"{name:6}{cells}", *(f"[{who}: {why[:160]!r}]" for who, why in faults.items()), flush=True)
            wrong += "bulkhead" in faults
            every.append(seconds)
            if "bulkhead" in seconds:
                speedups.append(min(s for who, s in seconds.items() if who != "bulkhead") / seconds["bulkhead"])
    means = (statistics.geometric_mean([s[e.name] for s in every if e.name in s] or [math.nan]) for e in engines)
    print("geomean" + "".join(f"{mean * 1e3:12.1f}" for mean in means)[1:])
    speedup = statistics.geometric_mean(speedups) if speedups else 0.0
    if backends:
        print(f"{workload.name}: {len(every) - wrong} of {len(every)} right; {speedup:.2f}x the faster peer,"
              f" worst query {min(speedups, default=0):.2f}x")
    return wrong, speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("scale", type=float, help="TPC scale factor, or millions of rows")
    parser.add_argument("--backends", type=int, default=1, help="0 times the peers alone")
    parser.add_argument("--threads", help="of each backend")
    parser.add_argument("--memory-limit", help="of each backend, such as 1G; also reports their peak memory")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", help="query names, such as q1,q6")
    parser.add_argument("--no-clickhouse", action="store_true")
    options = parser.parse_args()
    workload = WORKLOADS[options.workload](options.workload, options.scale)
    if options.only:
        workload.queries = {name: workload.queries[name] for name in options.only.split(",")}
    given = {"--threads": options.threads, "--memory-limit": options.memory_limit}
    wrong, _ = race(workload, backends=options.backends, runs=options.runs, clickhouse=not options.no_clickhouse,
                    backend_options=[word for name, value in given.items() if value for word in (name, value)])
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
