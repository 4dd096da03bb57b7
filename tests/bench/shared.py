"""Times a workload on local tables and on shared ones, in one cluster, with a SeaweedFS on the same machine.

The shared tables are timed with a warm cache, with the cache cleared once before the run, and with it cleared before
every query. A copy in a directory in memory shows what a cleared cache costs when the store itself costs nothing.
In each case the local tables take turns with them query by query, since a machine's speed drifts within seconds. Each
figure is the median of some rounds. A cold run's extra time is then set beside what its bytes take at the store's
bandwidth, and beside the CPU time that it takes from the cores that run the queries.

The store takes turns with Bulkhead on the same cores, unless --store-cores sets some apart for it. Bulkhead then has
only the others, for local tables too.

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
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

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
LINK_LATENCY = 0.02  # about that of S3
STORE_TRIES = 3  # its best counts, so that noise does not pass for a slow store


class Case(NamedTuple):
    vault: str
    cleared: slice  # the queries before which the cache is cleared


# The last leaves the cache warm for the next round.
CASES = {"warm": Case("bench", slice(0)), "in-memory": Case("memory", slice(1)),
         "cleared-each": Case("bench", slice(None)), "cleared-once": Case("bench", slice(1))}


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

    def add(self, name: str, sql: str, engine: Bulkhead, store: ObjectStore) -> None:
        def cluster_cpu() -> float:
            return sum(node.cpu_seconds() for node in engine.cluster.nodes())

        store_before, cluster_before = cpu_seconds(store.process), cluster_cpu()
        self.seconds[name] = timed(engine.query, sql)
        self.store_cpu += cpu_seconds(store.process) - store_before
        self.cluster_cpu += cluster_cpu() - cluster_before


def median_run(runs: list[Run]) -> Run:
    return Run({name: statistics.median(run.seconds[name] for run in runs) for name in runs[0].seconds},
               statistics.median(run.store_cpu for run in runs), statistics.median(run.cluster_cpu for run in runs),
               statistics.median_low(run.requests for run in runs),
               statistics.median_low(run.bytes_read for run in runs))


def set_cores_apart(store: ObjectStore, count: int) -> None:
    """Whatever this process starts from now on has only the other cores."""
    cores = sorted(os.sched_getaffinity(0))
    if count >= len(cores):
        sys.exit(f"there are only {len(cores)} cores")
    for thread in os.listdir(f"/proc/{store.process.pid}/task"):
        os.sched_setaffinity(int(thread), cores[-count:])
    os.sched_setaffinity(0, cores[:-count])


def store_bandwidth(store: ObjectStore) -> float:
    """In bytes a second, as curl reads whole objects eight at a time and drops them: the best case for the store."""
    objects = store.objects(ROOT)
    urls = [word for key in objects for word in ("--output", os.devnull, store.url(f"/{key}"))]
    command = [*signed_curl(), "--fail", *PARALLEL, *urls]
    return sum(objects.values()) / min(timed(subprocess.check_call, command) for _ in range(STORE_TRIES))


def as_expected(rows: list[tuple]) -> list[tuple]:
    """Sums of reals depend on the order of their terms, so fractions need only be close."""
    def cell(value: bytes | str | None) -> object:
        text = value.decode() if isinstance(value, bytes) else value
        return float(text) if text and FRACTION.fullmatch(text) else text

    return [tuple(map(cell, row)) for row in rows]


def run_case(case: Case, engines: dict[str, Bulkhead], workload: Workload, store: ObjectStore,
             number: int) -> tuple[Run, Run]:
    """The local run and the shared one. Neither the time nor the CPU of clearing the cache is counted."""
    local, shared, cluster = Run(), Run(), engines[""].cluster
    turns = [(local, engines[""]), (shared, engines[case.vault])]
    cleared, counters = list(workload.queries)[case.cleared], current_counters(cluster)
    for position, (name, query) in enumerate(workload.queries.items(), number):
        if name in cleared:
            clear_caches(cluster)
        for run, engine in reversed(turns) if position % 2 else turns:
            run.add(name, query.sql, engine, store)
    counters = current_counters(cluster) - counters
    shared.requests, shared.bytes_read = counters["VaultReads"], counters["VaultBytesRead"]
    return local, shared


def explain_extra(local: Run, cold: Run, store: ObjectStore, bandwidth: float) -> None:
    extra = cold.total - local.total
    store_cores, cores = len(os.sched_getaffinity(store.process.pid)), len(os.sched_getaffinity(0))
    store_cpu, cluster_cpu = cold.store_cpu - local.store_cpu, cold.cluster_cpu - local.cluster_cpu
    print(f"  it read {cold.bytes_read / 1e6:.0f} MB in {cold.requests} requests, and took {extra:.2f} s more")
    for what, seconds in {
        f"for those bytes at the store's bandwidth, {bandwidth / 1e6:.0f} MB/s": cold.bytes_read / bandwidth,
        f"for the store's {store_cpu:.2f} s of CPU, on {store_cores} cores": store_cpu / store_cores,
        f"for Bulkhead's extra {cluster_cpu:.2f} s of CPU, on {cores} cores": cluster_cpu / cores,
    }.items():
        print(f"    {seconds:6.2f} s, {seconds / extra:4.0%} of the extra, {what}")


def report(runs: dict[str, list[Run]], workload: Workload, store: ObjectStore) -> None:
    bandwidth = store_bandwidth(store)
    print("ms    " + "".join(f"{'local':>8}{case:>14}" for case in runs))
    for name in workload.queries:
        print(f"{name:6}" + "".join(f"{local.seconds[name] * 1e3:8.1f}{shared.seconds[name] * 1e3:14.1f}"
                                    for local, shared in runs.values()))
    for case, (local, shared) in runs.items():
        print(f"{case}: {shared.total:.2f} s, {shared.total / local.total:.2f}x local ({local.total:.2f} s)")
        if shared.requests and CASES[case].vault == "bench":
            explain_extra(local, shared, store, bandwidth)


def load_engines(vaults: list[str], workload: Workload, cluster: Cluster, scratch: Path) -> dict[str, Bulkhead]:
    """By vault, where "" stands for none."""
    engines = {vault: Bulkhead(cluster, f"in {vault}" if vault else "local", vault=vault) for vault in ["", *vaults]}
    for name, seconds in load(list(engines.values()), workload, scratch).items():
        print(f"{name}: loaded in {seconds:.1f} s")
    for engine in engines.values() if workload.name.startswith("tpcds") else ():
        engine.query("SET sql_mode = 'ANSI_QUOTES'")
    return engines


def count_differences(engines: dict[str, Bulkhead], workload: Workload) -> int:
    wrong = 0
    for name, query in workload.queries.items():
        local, *others = (engine.query(query.sql) for engine in engines.values())
        if any(difference(as_expected(local), other) for other in others):
            print(f"{name}: the answers differ")
            wrong += 1
    return wrong


def compare(cases: list[str], engines: dict[str, Bulkhead], workload: Workload, store: ObjectStore, runs: int) -> None:
    rounds = [{case: run_case(CASES[case], engines, workload, store, number) for case in cases}
              for number in range(runs)]
    medians = {case: [median_run([each[case][side] for each in rounds]) for side in (0, 1)] for case in cases}
    report(medians, workload, store)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("scale", type=float, help="TPC scale factor, or millions of rows")
    parser.add_argument("--backends", default="1", metavar="'N [OPTION]...'", help="as for race.py")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--link", type=float, metavar="MB/S", help="reach the store through a link of this bandwidth")
    parser.add_argument("--store-cores", type=int, metavar="N", help="set so many cores apart for the store")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    workload = WORKLOADS[options.workload](options.workload, options.scale)
    backends, *backend_options = options.backends.split()
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(ObjectStore())
        if options.store_cores:
            set_cores_apart(store, options.store_cores)
        if options.link:
            store.port = stack.enter_context(SlowLink(store.port, options.link * 1e6, LINK_LATENCY)).port
        scratch, memory = (Path(stack.enter_context(tempfile.TemporaryDirectory(dir=at))) for at in (None, "/dev/shm"))
        cluster = stack.enter_context(Cluster(int(backends), *backend_options))
        cluster.sql(store.create_vault("bench", ROOT), directory_vault("memory", memory))
        engines = load_engines(sorted({CASES[case].vault for case in options.only}), workload, cluster, scratch)
        wrong = count_differences(engines, workload)
        compare(options.only, engines, workload, store, options.runs)
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
