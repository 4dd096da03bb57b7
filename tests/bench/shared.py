"""Times a workload on local tables and on shared ones, in one cluster, with a SeaweedFS on the same machine.

The shared tables are timed with a warm cache, with the cache cleared once before the run, and with it cleared before
every query. A copy in a directory in memory shows what a cleared cache costs when the store itself costs nothing.
Each figure is the median of some rounds, in which the cases take turns. A cold run's extra time is then set beside
what its bytes take at the store's bandwidth, and beside the CPU time that it takes from the cores that run the queries.

Run it after `make`, as:  tests/bench/run shared tpch 10
"""

import argparse
import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from engines import Bulkhead
from harness.cluster import Cluster, cpu_seconds
from harness.object_store import ObjectStore, directory_vault, signed_curl
from harness.shared_tables import clear_caches, current_counters
from race import difference, load, timed
from slow_link import SlowLink
from workloads import WORKLOADS, Workload

ROOT = "bench"
PARALLEL = ("--parallel", "--parallel-max", "8", "--no-progress-meter")
FRACTION = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
IN_MEMORY = "once, in memory"
LINK_LATENCY = 0.02  # about that of S3
STORE_TRIES = 3  # its best counts, so that noise does not pass for a slow store


@dataclass
class Run:
    seconds: dict[str, float] = field(default_factory=dict)  # by query
    store_cpu: float = 0
    cluster_cpu: float = 0
    requests: int = 0
    bytes_read: int = 0

    @property
    def total(self) -> float:
        return sum(self.seconds.values())


def median_run(runs: list[Run]) -> Run:
    return Run({name: statistics.median(run.seconds[name] for run in runs) for name in runs[0].seconds},
               statistics.median(run.store_cpu for run in runs), statistics.median(run.cluster_cpu for run in runs),
               statistics.median_low(run.requests for run in runs),
               statistics.median_low(run.bytes_read for run in runs))


def store_bandwidths(store: ObjectStore, scratch: Path) -> dict[str, float]:
    """In bytes a second, as curl reads every object whole, eight at a time: the least work for the store."""
    objects = store.objects(ROOT)

    def download(keep: bool) -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            outputs = [word for number, key in enumerate(objects)
                       for word in ("--output", f"{folder}/{number}" if keep else os.devnull, store.url(f"/{key}"))]
            return timed(subprocess.check_call, [*signed_curl(), "--fail", *PARALLEL, *outputs])

    return {how: sum(objects.values()) / min(download(keep) for _ in range(STORE_TRIES))
            for how, keep in {"to nowhere": False, "to files": True}.items()}


def as_expected(rows: list[tuple]) -> list[tuple]:
    """Sums of reals depend on the order of their terms, so fractions need only be close."""
    def cell(value: bytes | str | None) -> object:
        text = value.decode() if isinstance(value, bytes) else value
        return float(text) if text and FRACTION.fullmatch(text) else text

    return [tuple(map(cell, row)) for row in rows]


def run_queries(engine: Bulkhead, workload: Workload, store: ObjectStore, clears_before: Container[str]) -> Run:
    """Neither the time nor the CPU of clearing the cache is counted."""
    def cluster_cpu() -> float:
        return sum(node.cpu_seconds() for node in engine.cluster.nodes())

    run, counters = Run(), current_counters(engine.cluster)
    for name, query in workload.queries.items():
        if name in clears_before:
            clear_caches(engine.cluster)
        store_before, cluster_before = cpu_seconds(store.process), cluster_cpu()
        run.seconds[name] = timed(engine.query, query.sql)
        run.store_cpu += cpu_seconds(store.process) - store_before
        run.cluster_cpu += cluster_cpu() - cluster_before
    counters = current_counters(engine.cluster) - counters
    run.requests, run.bytes_read = counters["VaultReads"], counters["VaultBytesRead"]
    return run


def explain_extra(cold: Run, local: Run, bandwidths: dict[str, float]) -> None:
    extra, cores = cold.total - local.total, len(os.sched_getaffinity(0))
    store_cpu, cluster_cpu = cold.store_cpu - local.store_cpu, cold.cluster_cpu - local.cluster_cpu
    parts = {f"at the store's bandwidth {how}": cold.bytes_read / rate for how, rate in bandwidths.items()}
    parts[f"for the store's {store_cpu:.2f} s of CPU, on {cores} cores"] = store_cpu / cores
    parts[f"for Bulkhead's extra {cluster_cpu:.2f} s of CPU, on {cores} cores"] = cluster_cpu / cores
    print(f"  it read {cold.bytes_read / 1e6:.0f} MB in {cold.requests} requests, and took {extra:.2f} s more")
    for what, seconds in parts.items():
        print(f"    {seconds:6.2f} s, {seconds / extra:4.0%} of the extra, {what}")


def report(runs: dict[str, Run], bandwidths: dict[str, float]) -> None:
    local = runs["local"]
    print("ms    " + "".join(f"{case:>16}" for case in runs))
    for name in local.seconds:
        print(f"{name:6}" + "".join(f"{run.seconds[name] * 1e3:16.1f}" for run in runs.values()))
    for how, rate in bandwidths.items():
        print(f"the store's bandwidth {how} is {rate / 1e6:.0f} MB/s")
    for case, run in runs.items():
        print(f"{case}: {run.total:.2f} s, {run.total / local.total:.2f}x local")
        if run.requests:
            explain_extra(run, local, {} if case == IN_MEMORY else bandwidths)


def compare(workload: Workload, cluster: Cluster, store: ObjectStore, scratch: Path, runs: int) -> int:
    """Returns the number of queries that the shared tables answer differently."""
    local, shared = Bulkhead(cluster, "local"), Bulkhead(cluster, "shared", vault="bench")
    in_memory = Bulkhead(cluster, "in memory", vault="memory")
    engines = [local, shared, in_memory]
    for name, seconds in load(engines, workload, scratch).items():
        print(f"{name}: loaded in {seconds:.1f} s")
    for engine in engines if workload.name.startswith("tpcds") else ():
        engine.query("SET sql_mode = 'ANSI_QUOTES'")
    expected = {name: as_expected(local.query(query.sql)) for name, query in workload.queries.items()}
    wrong = [name for name, query in workload.queries.items()
             if any(difference(expected[name], engine.query(query.sql)) for engine in (in_memory, shared))]
    names = list(workload.queries)
    cases = {"local": (local, []), "warm": (shared, []), IN_MEMORY: (in_memory, names[:1]),
             "cleared each": (shared, names), "cleared once": (shared, names[:1])}

    def run_round() -> dict[str, Run]:
        for engine in (shared, local):  # untimed, in case the kernel has dropped their pages
            run_queries(engine, workload, store, [])
        return {case: run_queries(engine, workload, store, clears) for case, (engine, clears) in cases.items()}

    rounds = [run_round() for _ in range(runs)]
    report({case: median_run([each[case] for each in rounds]) for case in cases}, store_bandwidths(store, scratch))
    for name in wrong:
        print(f"{name}: the answers differ")
    return len(wrong)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("scale", type=float, help="TPC scale factor, or millions of rows")
    parser.add_argument("--backends", default="1", metavar="'N [OPTION]...'", help="as for race.py")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--link", type=float, metavar="MB/S", help="reach the store through a link of this bandwidth")
    options = parser.parse_args()
    workload = WORKLOADS[options.workload](options.workload, options.scale)
    backends, *backend_options = options.backends.split()
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(ObjectStore())
        if options.link:
            store.port = stack.enter_context(SlowLink(store.port, options.link * 1e6, LINK_LATENCY)).port
        scratch, memory = (Path(stack.enter_context(tempfile.TemporaryDirectory(dir=at))) for at in (None, "/dev/shm"))
        cluster = stack.enter_context(Cluster(int(backends), *backend_options))
        cluster.sql(store.create_vault("bench", ROOT), directory_vault("memory", memory))
        wrong = compare(workload, cluster, store, scratch, options.runs)
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
