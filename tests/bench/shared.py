"""Times a workload on local tables and on shared ones, in one cluster, with a SeaweedFS on the same machine.

The shared tables are timed with a warm cache, with the cache cleared once before the run, and with it cleared before
every query. Each figure is the median of some rounds, in which the four take turns. A cold run's extra time is
then set beside what the store needs for its bytes, in three ways: at the best bandwidth that curl gets from it, as curl
replays as many ranges, and by its own CPU time, which it takes from the cores that run the queries.

Run it after `make`, as:  tests/bench/run shared tpch 10
"""

import argparse
import itertools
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
from harness.object_store import ObjectStore, signed_curl
from harness.shared_tables import clear_caches, current_counters
from race import difference, load, timed
from workloads import WORKLOADS, Workload

ROOT = "bench"
PARALLEL = ("--parallel", "--parallel-max", "8", "--no-progress-meter")
FRACTION = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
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


def store_bandwidth(store: ObjectStore) -> float:
    """In bytes a second, reading whole objects, eight at a time."""
    objects = store.objects(ROOT)
    urls = [word for key in objects for word in ("--output", "/dev/null", store.url(f"/{key}"))]
    command = [*signed_curl(), "--fail", *PARALLEL, *urls]
    return sum(objects.values()) / timed(subprocess.check_call, command)


def store_replay_seconds(store: ObjectStore, run: Run) -> float:
    """For as many requests as these, of their average size, at places spread over the objects."""
    count, size = run.requests, run.bytes_read // run.requests
    places = [(key, at) for key, length in store.objects(ROOT).items() for at in range(0, length - size + 1, size)]
    chosen = (places[number * max(len(places) // count, 1) % len(places)] for number in range(count))
    seconds = 0.0
    for batch in itertools.batched(chosen, 1000):
        requests = [["--next", *signed_curl()[1:], "--fail", "--range", f"{at}-{at + size - 1}",
                     "--output", "/dev/null", store.url(f"/{key}")] for key, at in batch]
        seconds += timed(subprocess.check_call, ["curl", *PARALLEL, *list(itertools.chain(*requests))[1:]])
    return seconds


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


def explain_extra(cold: Run, local: Run, store: ObjectStore, bandwidth: float) -> None:
    extra, cores = cold.total - local.total, len(os.sched_getaffinity(0))
    store_cpu, cluster_cpu = cold.store_cpu - local.store_cpu, cold.cluster_cpu - local.cluster_cpu
    replay = min(store_replay_seconds(store, cold) for _ in range(STORE_TRIES))
    print(f"  it read {cold.bytes_read / 1e6:.0f} MB in {cold.requests} requests, and took {extra:.2f} s more")
    for heading, parts in {
        "the store alone, with no query running, needs": {
            "for those bytes at its bandwidth": cold.bytes_read / bandwidth,
            "for as many requests from curl": replay},
        f"with extra CPU time spread over the {cores} cores that they share, there went": {
            f"to the store ({store_cpu:.2f} s of CPU)": store_cpu / cores,
            f"to Bulkhead ({cluster_cpu:.2f} s of CPU)": cluster_cpu / cores,
            "to neither: idle cores, or other programs": extra - (store_cpu + cluster_cpu) / cores},
    }.items():
        print(f"  {heading}")
        for what, seconds in parts.items():
            print(f"    {seconds:6.2f} s, {seconds / extra:4.0%} of the extra, {what}")
    print(f"  if only the store's CPU time were added, it would take {1 + store_cpu / cores / local.total:.2f}x local")


def report(runs: dict[str, Run], store: ObjectStore) -> None:
    local, bandwidth = runs["local"], max(store_bandwidth(store) for _ in range(STORE_TRIES))
    print("ms    " + "".join(f"{case:>16}" for case in runs))
    for name in local.seconds:
        print(f"{name:6}" + "".join(f"{run.seconds[name] * 1e3:16.1f}" for run in runs.values()))
    print(f"the store's bandwidth is {bandwidth / 1e6:.0f} MB/s, for whole objects")
    for case, run in runs.items():
        print(f"{case}: {run.total:.2f} s, {run.total / local.total:.2f}x local")
        if run.requests:
            explain_extra(run, local, store, bandwidth)


def compare(workload: Workload, cluster: Cluster, store: ObjectStore, scratch: Path, runs: int) -> int:
    """Returns the number of queries that the two answer differently."""
    cluster.sql(store.create_vault("bench", ROOT))
    local, shared = Bulkhead(cluster, "local"), Bulkhead(cluster, "shared", vault="bench")
    for name, seconds in load([local, shared], workload, scratch).items():
        print(f"{name}: loaded in {seconds:.1f} s")
    for engine in (local, shared) if workload.name.startswith("tpcds") else ():
        engine.query("SET sql_mode = 'ANSI_QUOTES'")
    wrong = [name for name, query in workload.queries.items()
             if difference(as_expected(local.query(query.sql)), shared.query(query.sql))]
    names = list(workload.queries)
    cases = {"local": (local, []), "warm": (shared, []), "cleared each": (shared, names),
             "cleared once": (shared, names[:1])}
    rounds = [{case: run_queries(engine, workload, store, clears) for case, (engine, clears) in cases.items()}
              for _ in range(runs)]
    report({case: median_run([each[case] for each in rounds]) for case in cases}, store)
    for name in wrong:
        print(f"{name}: the answers differ")
    return len(wrong)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("scale", type=float, help="TPC scale factor, or millions of rows")
    parser.add_argument("--backends", default="1", metavar="'N [OPTION]...'", help="as for race.py")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    workload = WORKLOADS[options.workload](options.workload, options.scale)
    backends, *backend_options = options.backends.split()
    with ObjectStore() as store, Cluster(int(backends), *backend_options) as cluster, \
            tempfile.TemporaryDirectory() as scratch:
        wrong = compare(workload, cluster, store, Path(scratch), options.runs)
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
