"""Times a workload on local tables and on shared ones, in one cluster, with a SeaweedFS on the same machine.

The shared tables are timed with a warm cache, with the cache cleared once before the run, and with it cleared before
every query. Each figure is the median of some rounds, in which the four take turns. The store's own speed is
measured with curl: for whole objects, and for as many ranges as each run asked for.

Run it after `make`, as:  tests/bench/run shared tpch 10
"""

import argparse
import itertools
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from engines import Bulkhead
from harness.cluster import Cluster
from harness.object_store import ObjectStore, signed_curl
from harness.shared_tables import clear_caches, current_counters
from race import difference, load, timed
from workloads import WORKLOADS, Workload

ROOT = "bench"
PARALLEL = ("--parallel", "--parallel-max", "8", "--no-progress-meter")
FRACTION = re.compile(r"-?\d+\.\d+(e[-+]?\d+)?")
Seconds = dict[str, float]  # by query


def vault_counters(cluster: Cluster) -> Counter[str]:
    return Counter({name: count for name, count in current_counters(cluster).items() if name.startswith("Vault")})


def store_bandwidth(store: ObjectStore) -> float:
    """In bytes a second, reading whole objects, eight at a time."""
    objects = store.objects(ROOT)
    urls = [word for key in objects for word in ("--output", "/dev/null", store.url(f"/{key}"))]
    command = [*signed_curl(), "--fail", *PARALLEL, *urls]
    return sum(objects.values()) / timed(subprocess.check_call, command)


def store_replay_seconds(store: ObjectStore, reads: Counter[str]) -> float:
    """For as many requests as these, of their average size, at places spread over the objects."""
    count = reads["VaultReads"]
    size = reads["VaultBytesRead"] // count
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


def run_queries(engine: Bulkhead, workload: Workload, before_each: Callable[[], None] = lambda: None) -> Seconds:
    seconds = {}
    for name, sql in workload.queries.items():
        before_each()
        seconds[name] = timed(engine.query, sql)
    return seconds


def report(rounds: dict[str, list[Seconds]], reads: dict[str, Counter[str]], store: ObjectStore) -> None:
    medians = {case: {name: statistics.median(run[name] for run in runs) for name in runs[0]}
               for case, runs in rounds.items()}
    print("ms    " + "".join(f"{case:>16}" for case in medians))
    for name in medians["local"]:
        print(f"{name:6}" + "".join(f"{seconds[name] * 1e3:16.1f}" for seconds in medians.values()))
    print(f"the store gives {store_bandwidth(store) / 1e6:.0f} MB/s of whole objects")
    for case, seconds in medians.items():
        total, read = sum(seconds.values()), reads[case]
        print(f"{case}: {total:.2f} s, {total / sum(medians['local'].values()):.2f}x local")
        if read["VaultBytesRead"]:
            print(f"    it read {read['VaultBytesRead'] / 1e6:.0f} MB in {read['VaultReads']} requests,"
                  f" which take curl {store_replay_seconds(store, read):.2f} s")


def compare(workload: Workload, cluster: Cluster, store: ObjectStore, scratch: Path, runs: int) -> int:
    """Returns the number of queries that the two answer differently."""
    cluster.sql(store.create_vault("bench", ROOT))
    local, shared = Bulkhead(cluster, "local"), Bulkhead(cluster, "shared", vault="bench")
    for name, seconds in load([local, shared], workload, scratch).items():
        print(f"{name}: loaded in {seconds:.1f} s")
    for engine in (local, shared) if workload.name.startswith("tpcds") else ():
        engine.query("SET sql_mode = 'ANSI_QUOTES'")
    wrong = [name for name, sql in workload.queries.items()
             if difference(as_expected(local.query(sql)), shared.query(sql))]

    def cleared_once() -> Seconds:
        clear_caches(cluster)
        return run_queries(shared, workload)

    cases = {"local": lambda: run_queries(local, workload), "warm": lambda: run_queries(shared, workload),
             "cleared each": lambda: run_queries(shared, workload, lambda: clear_caches(cluster)),
             "cleared once": cleared_once}
    rounds: dict[str, list[Seconds]] = {case: [] for case in cases}
    reads = {}
    for _ in range(runs):
        for case, run in cases.items():
            before = vault_counters(cluster)
            rounds[case].append(run())
            reads[case] = vault_counters(cluster) - before
    report(rounds, reads, store)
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
